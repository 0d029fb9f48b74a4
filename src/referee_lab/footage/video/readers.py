"""Reads exact frames from one file. This runs only in the decoder process, where a hang can be killed."""

import importlib.util
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import av
import numpy as np

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.video.edit_list import EditedVideo
from referee_lab.footage.video.images import Pixels, Screen, check_size, shrunk, still_picture
from referee_lab.footage.video.seek import DamagedFrameError, Scan, VideoFile
from referee_lab.footage.video.timeline import FrameTimes

Opener = Callable[[], BinaryIO]
# How far, in frames, a timestamp may lie from where the dataset's rate puts it.
_SLACK = 0.45
# More than any recording holds: such a header is itself damaged.
_MOST_LOST = 10_000_000
# Encoders' delays leave shorter lead-ins in ordinary files, and nobody marks a time that finely.
_SHORTEST_LEAD_IN = 0.1
_STEP_OF_A_STILL = 0.04
_FRAMES_A_SEEK_COSTS = 16  # In decord.
_LONGEST_RUN = 8  # Its frames are held at their full size.


class Reader(Protocol):
    """Reads the episodes of one file."""

    def timeline(self, episode: Episode) -> FrameTimes:
        """Return when the episode's frames play."""

    def sync_frame(self, episode: Episode, span: range) -> int | None:
        """Find the frame nearest to the span's middle that decodes by itself, if the span has one."""

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        """Decode the frames at `indices` as a player shows them."""


def _declared_timeline(episode: Episode, frames_in_file: int | None) -> FrameTimes:
    assert episode.length
    assert episode.fps
    needed = episode.first_frame + episode.length
    if frames_in_file is not None and frames_in_file < needed:
        raise ValueError(f"it ends at frame {frames_in_file}, and the episode at frame {needed}")
    return FrameTimes(np.arange(episode.length + 1) / float(episode.fps))


class PyAVReader:
    """Reads a video with PyAV, and proves each frame by its timestamp."""

    def __init__(self, opener: Opener, tagged_colours: bool = True) -> None:
        self._opener, self.video = opener, VideoFile(opener)
        stream = self.video.stream
        check_size(stream.width, stream.height)
        self.screen = Screen(stream.codec_context.color_trc, stream.sample_aspect_ratio, tagged_colours)
        self._found_sync: tuple[Episode, int] | None = None

    @cached_property
    def _scan(self) -> Scan:
        scan = self.video.scan()
        if not scan.stamps:
            raise ValueError("it holds no frames")
        if scan.is_edited:
            self.video = EditedVideo(self._opener)
            return self.video.scan()
        return scan

    @cached_property
    def _second_video(self) -> VideoFile:
        # Strict H.264 objects to a seek into an open GOP. Lenient, it still marks damaged frames.
        return VideoFile(self._opener, strict=self.video.codec != "h264")

    def timeline(self, episode: Episode) -> FrameTimes:
        stream, tick = self.video.stream, self.video.tick
        if episode.layout == "shard":
            return _declared_timeline(episode, stream.frames or None)
        stamps = self._scan.stamps
        if episode.length:
            return _declared_timeline(episode, len(stamps))
        starts = (np.array(stamps) - stamps[0]) * tick
        step = float(np.median(np.diff(starts))) if len(starts) > 1 else _STEP_OF_A_STILL
        lost = min(
            stream.frames - len(starts), round(((stream.duration or 0) * tick - starts[-1]) / (step or 1))
        )
        if lost * step > 1 and lost < _MOST_LOST:
            # The file is cut short. Its lost frames keep their time, so that they are listed as missing.
            starts = np.append(starts, starts[-1] + step * np.arange(1, lost + 1))
        return FrameTimes(np.append(starts, starts[-1] + step), self._lead_in())

    def _lead_in(self) -> float:
        """Measure from the start of the file's earliest track, where a player's clock starts."""
        if (start := self.video.container.start_time) is None:
            return 0.0
        seconds = round(self._scan.stamps[0] * self.video.tick - start / av.time_base, 3)
        return seconds if seconds >= _SHORTEST_LEAD_IN else 0.0

    def sync_frame(self, episode: Episode, span: range) -> int | None:
        middle = span[len(span) // 2]
        inside = [index for index in self._sync_frames_near(episode, span, middle) if index in span]
        if not inside:
            return None
        self._found_sync = episode, min(inside, key=lambda index: abs(index - middle))
        return self._found_sync[1]

    def _sync_frames_near(self, episode: Episode, span: range, middle: int) -> list[int]:
        if episode.layout == "shard":
            first, step = self._shard_clock(episode)
            with suppress(av.FFmpegError):
                found = self._second_video.sync_stamps_around(
                    first + (middle + _SLACK) * step, first + (span[-1] + _SLACK) * step
                )
                return [round((stamp - first) / step) for stamp in found]
            return []
        stamps, syncs, _ = self._scan
        if middle >= len(stamps):
            return []
        after = bisect_right(syncs, stamps[middle])
        return [bisect_left(stamps, stamp) for stamp in syncs[max(0, after - 1) : after + 1]]

    def _shard_clock(self, episode: Episode) -> tuple[float, float]:
        """Return the timestamp of the episode's first frame, and the ticks from one frame to the next."""
        step = 1 / (float(episode.fps or 0) * self.video.tick)
        return (self.video.stream.start_time or 0) + episode.first_frame * step, step

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        return (shrunk(self.screen.show(self.frame(episode, i), max_side), max_side) for i in indices)

    def frame(self, episode: Episode, index: int) -> av.VideoFrame:
        """Decode one frame, by the quick way and then by the careful one."""
        missing = DamagedFrameError(f"frame {episode.first_frame + index} is missing or damaged")
        if episode.layout == "shard":
            first, step = self._shard_clock(episode)
            stamp, slack = first + index * step, step * _SLACK
        elif index < len(self._scan.stamps):
            stamp, slack = self._scan.stamps[index], _SLACK
        else:
            raise missing
        ways = [self.video.read_on_to]
        if not self.video.counts_frames and not isinstance(self.video, EditedVideo):
            ways.append(self._decode_alone)
        if self._found_sync == (episode, index):
            ways.reverse()  # Reading on would decode the frames that a decoder holds back for reordering.
        for decode in ways:
            with suppress(av.FFmpegError, DamagedFrameError):
                if frame := decode(stamp, slack):
                    return frame
        raise missing

    def _decode_alone(self, stamp: float, slack: float) -> av.VideoFrame | None:
        return self._second_video.decode_alone(stamp, slack)


class DecordReader:
    """Reads a video with decord, and keeps its frames only if PyAV finds the same at their timestamps.

    decord tells no frame's timestamp, and in an open GOP it returns another frame with no error. AV1 stores
    its frames in the order in which they play. There a lost frame would shift all that follow, so of those
    that are read with no seek between them, only the last is checked.
    """

    def __init__(self, path: Path, witness: PyAVReader, note: Callable[[str], None]) -> None:
        self._path, self._witness, self._note = path, witness, note
        self._trusted = True
        self.timeline, self.sync_frame = witness.timeline, witness.sync_frame

    @cached_property
    def _video(self) -> Any:
        import decord

        return decord.VideoReader(str(self._path.resolve()), num_threads=1, fault_tol=0)

    @cached_property
    def _has_short_groups(self) -> bool:
        return bool(len(self._video) <= _FRAMES_A_SEEK_COSTS * len(self._video.get_key_indices()))

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        for run in _runs(indices):
            if self._trusted and (decoded := self._checked_frames(episode, run)):
                yield from (shrunk(pixels, max_side) for pixels in decoded)
                continue
            self._trusted = False
            self._note(f"decord did not give the frame asked for in {self._witness.video.codec} video")
            yield from self._witness.frames(episode, run, max_side)

    def _checked_frames(self, episode: Episode, run: Sequence[int]) -> list[Pixels] | None:
        # PyAV goes first, since it refuses a damaged frame on which decord might hang.
        checked = run[-1:] if self._witness.video.codec == "av1" else run
        frames = (_converted_like_decord(self._witness.frame(episode, index)) for index in checked)
        expected = [self._witness.screen.show(frame, None) for frame in frames]
        with suppress(Exception):  # decord's errors share no base.
            decoded = self._decode([episode.first_frame + index for index in run])
            return decoded if all(map(np.array_equal, decoded[-len(checked) :], expected)) else None
        return None

    def _decode(self, numbers: Sequence[int]) -> list[Pixels]:
        self._video.seek_accurate(numbers[0])
        read = ((number, self._video.next()) for number in range(numbers[0], numbers[-1] + 1))
        decoded = [frame.asnumpy() for number, frame in read if number in numbers]
        if self._has_short_groups:
            self._video.seek(0)  # Else its thread goes on through the hundreds of packets that it has queued.
        return decoded


def _runs(indices: Sequence[int]) -> Iterator[Sequence[int]]:
    """Split frame numbers into rising runs, within which reading on is cheaper than seeking."""
    start = 0
    for stop in range(1, len(indices) + 1):
        goes_on = stop < len(indices) and 0 < indices[stop] - indices[stop - 1] <= _FRAMES_A_SEEK_COSTS
        if not goes_on or stop - start == _LONGEST_RUN:
            yield indices[start:stop]
            start = stop


def _is_deep(pixels: av.VideoFormat | None) -> bool:
    return pixels is not None and pixels.components[0].bits > 8


def _converted_like_decord(frame: av.VideoFrame) -> av.VideoFrame:
    """Convert a frame of over 8 bits by decord's filter, which places colour samples otherwise."""
    if not _is_deep(frame.format):
        return frame
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
    )
    graph.link_nodes(source, graph.add("format", "rgb24"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


class ImageTableReader:
    """Reads frames that LeRobot keeps as encoded images in a parquet column."""

    def __init__(self, file: Path | BinaryIO) -> None:
        import pyarrow.parquet as pq

        self._table = pq.ParquetFile(file, pre_buffer=False)
        self._episodes = np.array(self._table.read(["episode_index"], use_threads=False)[0].to_pylist())
        metadata = self._table.metadata
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._group_starts = np.cumsum([0, *sizes])
        self._loaded: tuple[object, Any] = (None, None)

    def timeline(self, episode: Episode) -> FrameTimes:
        return _declared_timeline(episode, int((self._episodes == episode.episode).sum()))

    def sync_frame(self, episode: Episode, span: range) -> int | None:
        return span[len(span) // 2]

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        for row in np.flatnonzero(self._episodes == episode.episode)[list(indices)]:
            group = int(np.searchsorted(self._group_starts, row, side="right")) - 1
            if self._loaded[0] != (group, episode.camera):
                column = self._table.read_row_group(group, [episode.camera], use_threads=False)[0]
                self._loaded = ((group, episode.camera), column)
            cell = self._loaded[1][int(row - self._group_starts[group])].as_py()
            yield shrunk(still_picture(cell["bytes"] if isinstance(cell, dict) else cell), max_side)


def open_reader(
    opener: Opener,
    path: Path | None,
    episode: Episode,
    decoder: str,
    tagged_colours: bool,
    note: Callable[[str], None],
) -> Reader:
    """Choose the reader for an episode's file. `decoder` is the config's, and `note` tells the user."""
    if episode.layout == "images":
        return ImageTableReader(path or opener())
    reader = PyAVReader(opener, tagged_colours)
    # decord reads no byte ranges, and counts frames, which plain videos with their uneven timing rule out.
    if path is None or episode.length is None or decoder == "pyav":
        return reader
    # Up to 8 bits both give the same pixels, and PyAV is quicker. Above, cached replies are for decord's.
    if decoder == "auto" and (reader.video.codec == "av1" or not _is_deep(reader.video.stream.format)):
        return reader
    if importlib.util.find_spec("decord") is None:
        note("decord is not installed")
        return reader
    return DecordReader(path, reader, note)
