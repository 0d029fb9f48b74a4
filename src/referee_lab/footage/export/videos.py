"""Copies episodes' frames into v3.0 video files, packet by packet, so that no pixel changes.

A copy must start at a sync frame, and end after every frame that a kept one refers to. So a file may
hold some frames before and after an episode, to which the episode's timestamps do not point.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.lerobot_metadata import CHUNK_SIZE, V3_VIDEO
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.quality.packet_index import PacketIndex, stamped_packets
from referee_lab.footage.video.seek import Packet, VideoFile

FILE_MEGABYTES = 200


class Place(NamedTuple):
    """Says in which of a camera's files an episode lies, and at which frame it starts."""

    file: int
    first_frame: int


@dataclass
class _Piece:
    """Holds a run of a file's packets that decodes by itself, and the episodes in it."""

    start: int
    stop: int
    episodes: list[int] = field(default_factory=list)


class _Output(ExitStack):
    """Writes one camera's files. It starts the next where a piece cannot follow the one before."""

    def __init__(self, root: Path, camera: str, fps: float) -> None:
        super().__init__()
        self._root, self._camera, self._tick = root, camera, 1 / Fraction(fps).limit_denominator(1001)
        self._number, self._frames, self._bytes, self._delay = -1, 0, 0, 0
        self._parameters: tuple[object, ...] | None = None

    def append(
        self, video: VideoFile, packets: Iterator[tuple[Packet, int]], delay: int, is_fresh: bool
    ) -> Place:
        """Write packets with their frames' numbers, from 0. `delay` is how far decoding runs ahead."""
        context = video.stream.codec_context
        parameters = (video.codec, context.extradata, context.width, context.height, context.pix_fmt)
        is_full = self._bytes > FILE_MEGABYTES * 2**20
        if parameters != self._parameters or delay > self._delay or is_full or not is_fresh:
            self._next_file(video)
            self._parameters, self._delay = parameters, delay
        place = Place(self._number, self._frames)
        for packet, frame in packets:
            # A new packet, since the source's may be marked as hidden by an edit list.
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.is_keyframe = self._stream, self._tick, packet.is_keyframe
            copy.pts, copy.dts, copy.duration = place.first_frame + frame, self._frames - self._delay, 1
            self._frames, self._bytes = self._frames + 1, self._bytes + packet.size
            self._container.mux(copy)
        return place

    def _next_file(self, video: VideoFile) -> None:
        self.close()
        self._number, self._frames, self._bytes = self._number + 1, 0, 0
        chunk, file = divmod(self._number, CHUNK_SIZE)
        path = self._root / V3_VIDEO.format(video_key=self._camera, chunk_index=chunk, file_index=file)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = self.enter_context(
            av.open(str(path.resolve()), "w", options={"movflags": "faststart"})
        )
        self._stream = self._container.add_stream_from_template(video.stream, opaque=True)
        self._stream.time_base = self._tick


def copy_videos(source: Source, kept: Sequence[tuple[Episode, range]], root: Path) -> list[Place]:
    """Copy the kept frames of one camera's episodes to the dataset at `root`, and say where each lies."""
    places: dict[int, Place] = {}
    by_file: dict[str, dict[int, range]] = {}
    for number, (view, frames) in enumerate(kept):
        in_file = range(view.first_frame + frames.start, view.first_frame + frames.stop)
        by_file.setdefault(view.file, {})[number] = in_file
    camera, fps = kept[0][0].camera, kept[0][0].fps or 0
    with _Output(root, camera, fps) as output:
        for path, wanted in by_file.items():
            index = PacketIndex(source, kept[next(iter(wanted))][0])
            with source.open(path) as file:
                places |= _copy_file(VideoFile(lambda: file), index, wanted, output)
    return [places[number] for number in range(len(kept))]


def _copy_file(
    video: VideoFile, index: PacketIndex, wanted: dict[int, range], output: _Output
) -> dict[int, Place]:
    places, packets, taken = {}, stamped_packets(video), 0
    for piece in _pieces(index, wanted):
        first = index.frames[piece.start]
        frames = [frame - first for frame in index.frames[piece.start : piece.stop]]
        # In an open GOP, what plays before the sync frame refers to frames that are not copied.
        delay = max(order - frame for order, frame in enumerate(frame for frame in frames if frame >= 0))
        own = zip(itertools.islice(packets, piece.start - taken, piece.stop - taken), frames, strict=True)
        is_fresh = piece.start in index.fresh_starts and min(frames) >= 0
        place = output.append(video, (pair for pair in own if pair[1] >= 0), delay, is_fresh)
        taken = piece.stop
        for number in piece.episodes:
            places[number] = Place(place.file, place.first_frame + wanted[number].start - first)
    return places


def _pieces(index: PacketIndex, wanted: dict[int, range]) -> list[_Piece]:
    """Join the episodes whose packets touch, so that none is copied twice."""
    pieces: list[_Piece] = []
    for number in sorted(wanted, key=lambda number: wanted[number].start):
        packets = index.packets_for(wanted[number])
        if not pieces or packets.start > pieces[-1].stop:
            pieces.append(_Piece(packets.start, packets.stop))
        pieces[-1].stop = max(pieces[-1].stop, packets.stop)
        pieces[-1].episodes.append(number)
    return pieces
