"""Decodes a QuickTime or MP4 video from which an editor cut the middle without encoding it again.

Its edit list hides some packets and replays others, so that several carry one timestamp and a seek
may land on the wrong one. Packets are therefore found by counting them from the file's start.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import av

from referee_lab.footage.video.seek import Scan, VideoFile


class _Frame(NamedTuple):
    """Locates a frame that plays. Frames sort in the order in which they do."""

    edit: int
    pts: int
    duration: int
    packet: int
    sync_packet: int
    """Where decoding must start."""


class EditedVideo(VideoFile):
    """Plays an edit list's pieces back to back, and finds a frame by the place of its sync frame."""

    def __init__(self, opener: Callable[[], BinaryIO]) -> None:
        super().__init__(opener, strict=False)
        self._taken = 0
        self._by_stamp: dict[int, _Frame] = {}
        self._playing: Iterator[av.VideoFrame] = iter([])
        self._shown: _Frame | None = None
        # With B-frames, FFmpeg can place a piece a few frames early or late, even over the one before.
        end = None
        for _, piece in itertools.groupby(sorted(self._list_frames()), lambda frame: frame.edit):
            frames = list(piece)
            shift = 0 if end is None else end - frames[0].pts
            self._by_stamp |= {frame.pts + shift: frame for frame in frames}
            end = frames[-1].pts + shift + max(1, frames[-1].duration)

    def _list_frames(self) -> Iterator[_Frame]:
        edit, latest = 0, -math.inf
        sync = earlier_sync = sync_pts = 0
        for place, packet in enumerate(self._packets):
            self._taken += 1
            if packet.pts is None or packet.dts is None:
                continue
            if packet.dts <= latest:
                edit += 1
            latest = packet.dts
            if packet.is_keyframe:
                earlier_sync, sync, sync_pts = sync, place, packet.pts
            if not packet.is_discard:
                # In an open GOP, what plays before the sync frame refers to the group before.
                start = sync if packet.pts >= sync_pts else earlier_sync
                yield _Frame(edit, packet.pts, packet.duration or 0, place, start)

    def scan(self) -> Scan:
        syncs = [stamp for stamp, frame in self._by_stamp.items() if frame.packet == frame.sync_packet]
        return Scan(list(self._by_stamp), syncs, is_edited=True)

    def read_on_to(self, stamp: float, slack: float) -> av.VideoFrame | None:
        wanted, shown, self._shown = self._by_stamp[round(stamp)], self._shown, None
        if not shown or shown.edit != wanted.edit or shown >= wanted or wanted.sync_packet > self._taken:
            self._playing = self._play_from(wanted.sync_packet)
        for frame in self._playing:
            if frame.pts is None or frame.pts > wanted.pts or frame.is_corrupt:
                break
            if frame.pts == wanted.pts:
                self._shown = wanted
                return frame
        return None

    def _play_from(self, start: int) -> Iterator[av.VideoFrame]:
        """Decode from that packet on. FFmpeg itself drops the frames that the edit list hides."""
        if start < self._taken:
            self._open()
            self._taken = 0
        self.stream.codec_context.flush_buffers()
        for packet in itertools.chain(self._packets, [None]):
            self._taken += 1
            if self._taken > start:
                yield from self.stream.codec_context.decode(packet)
