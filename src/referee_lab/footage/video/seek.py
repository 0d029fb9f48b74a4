"""Finding a frame by its timestamp, and decoding no more than it depends on."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, TypeAlias

import av

from referee_lab.footage.video.packets import Bitstream

# Any other format could be a playlist that is named like a video, and would be followed.
_FORMATS = "mov,matroska,avi,mpegts,flv,asf,ogg,mxf"
# These stamp packets in the order of decoding, which is not the order in which H.264 and HEVC play.
_UNSTAMPED = ("avi", "asf")
_MOST_REORDERED = 32
_EARLIER_KEYS_TRIED = 2
Packet: TypeAlias = "av.Packet[Any]"


class DamagedFrameError(ValueError):
    """The file is open, and its other frames may be sound."""


class VideoFile:
    def __init__(self, opener: Callable[[], BinaryIO], strict: bool = True) -> None:
        self._opener, self._strict = opener, strict
        self._open()
        context = self.stream.codec_context
        self.codec = context.codec.canonical_name
        self.tick = float(self.stream.time_base or 0)
        self._bits = Bitstream(self.codec, context.extradata)
        self.counts_frames = self.container.format.name in _UNSTAMPED and self._bits.known
        """Whether frames take the packets' timestamps in the order in which they come out."""
        self._key = 0
        self._reached = -math.inf
        self._fed: list[int] = []
        """The timestamps of the packets whose frames have yet to come out."""
        self._decoded: deque[av.VideoFrame] = deque()

    def _open(self) -> None:
        # A file object keeps FFmpeg from reading "10:15.mp4" as a protocol.
        options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
        self.container = av.open(self._opener(), "r", container_options=options, metadata_errors="ignore")
        videos = [s for s in self.container.streams.video if not s.disposition & s.disposition.attached_pic]
        if not videos or videos[0].codec_context is None:
            raise ValueError("it holds no video in a known codec")
        self.stream = videos[0]
        self.stream.codec_context.thread_count = 1
        self.stream.codec_context.options = {"err_detect": "explode"} if self._strict else {}
        self._packets = self._demux()

    def _demux(self) -> Iterator[Packet]:
        return (packet for packet in self.container.demux(self.stream) if packet.size)

    def scan(self) -> list[int]:
        """The frames' timestamps, from the packets: a header's count and rate do not hold for phone video."""
        stamps, latest, first_key = [], -math.inf, None
        for packet in self._packets:
            if packet.pts is None:
                continue
            if packet.dts is not None:
                if packet.dts < latest - 1 / self.tick:
                    raise ValueError("its clock starts again midway, as in recordings that were joined")
                latest = packet.dts
            if first_key is None and packet.is_keyframe:
                first_key = packet.pts
            # A recording that begins between key frames plays from the first of them.
            if first_key is not None and packet.pts >= first_key and not packet.is_discard:
                stamps.append(packet.pts)
        return sorted(stamps)

    def read_on_to(self, stamp: float, slack: float) -> av.VideoFrame | None:
        """The quick way, which keeps the decoder going. It may stumble on what the frame does not need."""
        ahead, run_up, self._reached = stamp - self._reached, self._reached - self._key, -math.inf
        if not slack < ahead <= run_up + 1 / self.tick:
            needed = self._seek(stamp, slack, stamp)
        elif any(abs(fed - stamp) <= slack for fed in self._fed):
            needed = []
        else:
            needed = self._collect(stamp, slack, stamp, running=True) or []
        for frame in self._frames(itertools.chain(needed, self._packets, [None]), stamp - slack):
            pts = self._fed[0] if self.counts_frames else frame.pts
            if pts is None or pts > stamp + slack or frame.is_corrupt:
                break
            self._fed = [fed for fed in self._fed if fed > pts]
            if pts >= stamp - slack:
                self._reached = pts
                return frame
        return None

    def decode_alone(self, stamp: float, slack: float) -> av.VideoFrame | None:
        """The careful way: the packets up to the frame's own and no others, each of which must be sound."""
        self._reached, key_before = -math.inf, stamp
        # With intra refresh, the picture is whole only some frames after a key frame.
        for _ in range(1 + _EARLIER_KEYS_TRIED):
            if not (needed := self._seek(stamp, slack, key_before)):
                break
            found = None
            for frame in self._frames([*needed, None], stamp - slack):
                if frame.is_corrupt:
                    return None
                if frame.pts is not None and abs(frame.pts - stamp) <= slack:
                    found = frame
            if found:
                return found
            key_before = self._key - 2 * slack - 1
        return None

    def _frames(self, packets: Iterable[Packet | None], wanted: float) -> Iterator[av.VideoFrame]:
        """None is the end. It takes a packet only once every frame so far has been taken."""
        while self._decoded:
            yield self._decoded.popleft()
        for packet in packets:
            if packet is not None and packet.pts is not None:
                if self._is_needless(packet, packet.pts, wanted):
                    continue
                if packet.is_corrupt:
                    raise DamagedFrameError
                self._fed.append(packet.pts)
            self._decoded.extend(self.stream.codec_context.decode(packet))
            while self._decoded:
                yield self._decoded.popleft()

    def _is_needless(self, packet: Packet, pts: int, wanted: float) -> bool:
        # What plays before the key frame refers to frames that were never decoded.
        return not self.counts_frames and (
            pts < self._key or (self._bits.is_leaf(memoryview(packet)) and pts < wanted)
        )

    def _seek(self, stamp: float, slack: float, key_before: float) -> list[Packet]:
        """With reordered frames, or with no index, a seek can land too late. Then aim ever earlier."""
        start, seconds_early = self.stream.start_time or 0, 0
        while (target := key_before + slack - seconds_early / self.tick) >= start:
            try:
                self.container.seek(int(target), stream=self.stream)
            except av.FFmpegError:
                break
            self._packets = self._demux()
            if (needed := self._collect(stamp, slack, key_before, running=False)) is not None:
                return needed
            seconds_early = 2 * seconds_early or 1
        self._open()
        return self._collect(stamp, slack, key_before, running=False) or []

    def _collect(self, stamp: float, slack: float, key_before: float, running: bool) -> list[Packet] | None:
        """The packets up to the frame's own, from the last key frame. None if no key frame came before it."""
        needed: list[Packet] = []
        key, later = None, 0
        for packet in self._packets:
            needed.append(packet)
            if packet.pts is None:
                continue
            if packet.pts <= key_before + slack and self._is_key(packet):
                needed, key = [packet], packet.pts
            if abs(packet.pts - stamp) <= slack:
                break
            if (later := later + (packet.pts > stamp)) > _MOST_REORDERED or (
                later and key is None and not running
            ):
                if running or key is not None:
                    raise DamagedFrameError
                break
        if key is None:
            return needed if running else None
        self._key = key
        self._fed.clear()
        self._decoded.clear()
        self.stream.codec_context.flush_buffers()
        return needed

    def _is_key(self, packet: Packet) -> bool:
        return packet.is_keyframe and (not self.counts_frames or self._bits.starts_afresh(memoryview(packet)))
