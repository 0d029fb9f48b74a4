"""Finds a frame by its timestamp, and decodes no more than it depends on."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import av

from referee_lab.footage.datasets.containers import open_container
from referee_lab.footage.video.packets import Bitstream

# These stamp packets in the order of decoding, which is not the order in which H.264 and HEVC play.
_UNSTAMPED = ("avi", "asf")
_MOST_REORDERED = 32
_EARLIER_KEYS_TRIED = 2
_IMAGE_CODECS = ("mjpeg", "png", "bmp", "gif", "webp", "tiff")
Packet: TypeAlias = "av.Packet[Any]"


class DamagedFrameError(ValueError):
    """Says that one frame is lost. The file is open, and its other frames may be sound."""


class Scan(NamedTuple):
    """Holds what a pass over a file's packets found."""

    stamps: list[int]
    """The timestamps of the frames that play, in order."""
    sync_stamps: list[int]
    """Those of them at which decoding can start."""
    is_edited: bool
    """Whether an edit list hides packets between some that play."""


def _main_track(container: av.container.InputContainer) -> av.VideoStream:
    """Choose the video track as a player does: the default one, and never a cover picture."""
    tracks = [
        track
        for track in container.streams.video
        if track.codec_context is not None and not track.disposition & track.disposition.attached_pic
    ]
    if not tracks:
        raise ValueError("it holds no video in a known codec")
    return min(
        tracks,
        key=lambda track: (
            track.frames == 1,
            not track.disposition & track.disposition.default,
            track.codec_context.codec.canonical_name in _IMAGE_CODECS,
        ),
    )


class VideoFile:
    """Decodes single frames of a file's main video track with PyAV."""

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
        self.container = open_container(self._opener())
        self.stream = _main_track(self.container)
        self.stream.codec_context.thread_count = 1
        self.stream.codec_context.options = {"err_detect": "explode"} if self._strict else {}
        self._packets = self._demux()

    def _demux(self) -> Iterator[Packet]:
        return (packet for packet in self.container.demux(self.stream) if packet.size)

    def scan(self) -> Scan:
        """Read every packet's timestamp. A header's count and rate do not hold for phone video."""
        stamps: list[int] = []
        sync_stamps: list[int] = []
        latest, first_sync, has_hidden, is_edited = -math.inf, None, False, False
        for packet in self._packets:
            if packet.pts is None:
                continue
            if first_sync is None and packet.is_keyframe:
                first_sync = packet.pts
            if packet.is_discard:
                has_hidden = bool(stamps)
                continue
            if packet.dts is not None:
                if packet.dts < latest - 1 / self.tick and not has_hidden:
                    raise ValueError("its clock starts again midway, as in recordings that were joined")
                latest = packet.dts
            # A recording that begins between sync frames plays from the first of them.
            if first_sync is not None and packet.pts >= first_sync:
                stamps.append(packet.pts)
                if self._is_key(packet):
                    sync_stamps.append(packet.pts)
            is_edited |= has_hidden
        return Scan(sorted(stamps), sorted(sync_stamps), is_edited)

    def sync_stamps_around(self, middle: float, last: float) -> list[int]:
        """List the sync frames from the one before `middle` up to `last`, reading only those packets."""
        self._reached = -math.inf
        self.container.seek(int(middle), stream=self.stream)
        stamped = (packet for packet in self._demux() if packet.pts is not None)
        packets = itertools.takewhile(lambda packet: (packet.dts or 0) <= last, stamped)
        return [packet.pts or 0 for packet in packets if self._is_key(packet)]

    def read_on_to(self, stamp: float, slack: float) -> av.VideoFrame | None:
        """Decode a frame the quick way, keeping the decoder going. Damage near the frame may stop it."""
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
        """Decode a frame the careful way, from the packets up to its own, each of which must be sound."""
        self._reached, key_before = -math.inf, stamp
        # With intra refresh, the picture is whole only some frames after a sync frame.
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
        """Decode the packets, each only once every frame so far has been taken. None is the file's end."""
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
        # What plays before the sync frame refers to frames that were never decoded.
        return not self.counts_frames and (
            pts < self._key or (self._bits.is_leaf(memoryview(packet)) and pts < wanted)
        )

    def _seek(self, stamp: float, slack: float, key_before: float) -> list[Packet]:
        """Seek, and return the frame's packets. Where the seek lands too late, aim ever earlier."""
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
        """Read the packets from the last sync frame to the frame's own. None if no sync frame came."""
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
        return packet.is_keyframe and (not self.counts_frames or self.starts_afresh(packet))

    def starts_afresh(self, sync_packet: Packet) -> bool:
        """Tell whether a sync frame also resets the decoder, as in H.264 and HEVC only an IDR frame does."""
        return not self._bits.known or self._bits.starts_afresh(memoryview(sync_packet))
