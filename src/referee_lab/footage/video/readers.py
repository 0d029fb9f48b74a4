"""Exact frames from one file. These run only in the decoder process, where a hang can be killed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import av
import numpy as np
from numpy.typing import NDArray

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.video.images import Pixels, Screen, check_size, shrunk, still_picture
from referee_lab.footage.video.seek import DamagedFrameError, VideoFile

Opener = Callable[[], BinaryIO]
# How far, in frames, a timestamp may lie from where the dataset's rate puts it.
_SLACK = 0.45
# More than any recording holds: such a header is itself damaged.
_MOST_LOST = 10_000_000


class Reader(Protocol):
    def times(self, episode: Episode) -> NDArray[np.float64]:
        """When each frame starts, in seconds from the episode's start, and then when the last one ends."""

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]: ...


def _declared_times(episode: Episode, frames_in_file: int | None) -> NDArray[np.float64]:
    assert episode.length and episode.fps
    needed = episode.first_frame + episode.length
    if frames_in_file is not None and frames_in_file < needed:
        raise ValueError(f"it ends at frame {frames_in_file}, and the episode at frame {needed}")
    return np.arange(episode.length + 1) / float(episode.fps)


class PyAVReader:
    def __init__(self, opener: Opener) -> None:
        self._opener, self.video = opener, VideoFile(opener)
        stream = self.video.stream
        check_size(stream.width, stream.height)
        self.screen = Screen(stream.codec_context.color_trc, stream.sample_aspect_ratio)

    @cached_property
    def _stamps(self) -> list[int]:
        if not (stamps := self.video.scan()):
            raise ValueError("it holds no frames")
        return stamps

    @cached_property
    def _second_video(self) -> VideoFile:
        # Strict H.264 objects to a seek into an open GOP. Lenient, it still marks damaged frames.
        return VideoFile(self._opener, strict=self.video.codec != "h264")

    def times(self, episode: Episode) -> NDArray[np.float64]:
        stream, tick = self.video.stream, self.video.tick
        if episode.layout == "shard":
            return _declared_times(episode, stream.frames or None)
        if episode.length:
            return _declared_times(episode, len(self._stamps))
        starts = (np.array(self._stamps) - self._stamps[0]) * tick
        step = float(np.median(np.diff(starts))) if len(starts) > 1 else 0.04
        lost = min(
            stream.frames - len(starts), round(((stream.duration or 0) * tick - starts[-1]) / (step or 1))
        )
        if lost * step > 1 and lost < _MOST_LOST:
            # The file is cut short. Its lost frames keep their time, so that they are listed as missing.
            starts = np.append(starts, starts[-1] + step * np.arange(1, lost + 1))
        return np.append(starts, starts[-1] + step)

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        return (shrunk(self.screen.show(self.frame(episode, i), max_side), max_side) for i in indices)

    def frame(self, episode: Episode, index: int) -> av.VideoFrame:
        missing = DamagedFrameError(f"frame {episode.first_frame + index} is missing or damaged")
        if episode.layout == "shard":
            step = 1 / (float(episode.fps or 0) * self.video.tick)
            stamp, slack = (
                (self.video.stream.start_time or 0) + (episode.first_frame + index) * step,
                step * _SLACK,
            )
        elif index < len(self._stamps):
            stamp, slack = self._stamps[index], _SLACK
        else:
            raise missing
        with suppress(av.FFmpegError, DamagedFrameError):
            if frame := self.video.read_on_to(stamp, slack):
                return frame
        with suppress(av.FFmpegError, DamagedFrameError):
            if not self.video.counts_frames and (frame := self._second_video.decode_alone(stamp, slack)):
                return frame
        raise missing


class DecordReader:
    """decord tells no frame's timestamp, and in an open GOP it returns another frame with no error.

    So its frame counts only if it is the very picture that PyAV finds at that timestamp.
    """

    def __init__(self, path: Path, witness: PyAVReader, note: Callable[[str], None]) -> None:
        self._path, self._witness, self._note = path, witness, note
        self._trusted = True
        self.times = witness.times

    @cached_property
    def _video(self) -> Any:
        import decord

        return decord.VideoReader(str(self._path.resolve()), num_threads=1, fault_tol=0)

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        screen = self._witness.screen
        for index in indices:
            frame = self._witness.frame(episode, index)
            pixels = self._decoded(episode.first_frame + index)
            if pixels is None or not np.array_equal(pixels, screen.show(_converted_like_decord(frame), None)):
                pixels, self._trusted = screen.show(frame, max_side), False
                self._note(f"decord did not give the frame asked for in {self._witness.video.codec} video")
            yield shrunk(pixels, max_side)

    def _decoded(self, number: int) -> Pixels | None:
        with suppress(Exception):  # decord's errors share no base.
            return self._video[number].asnumpy() if self._trusted else None
        return None


def _is_deep(pixels: av.VideoFormat | None) -> bool:
    return pixels is not None and pixels.components[0].bits > 8


def _converted_like_decord(frame: av.VideoFrame) -> av.VideoFrame:
    """Above 8 bits, the filter that decord uses places the colour samples otherwise than PyAV does."""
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
    """Frames that LeRobot keeps as encoded images in a parquet column."""

    def __init__(self, file: Path | BinaryIO) -> None:
        import pyarrow.parquet as pq

        self._table = pq.ParquetFile(file, pre_buffer=False)
        self._episodes = np.array(self._table.read(["episode_index"], use_threads=False)[0].to_pylist())
        metadata = self._table.metadata
        sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self._group_starts = np.cumsum([0, *sizes])
        self._loaded: tuple[object, Any] = (None, None)

    def times(self, episode: Episode) -> NDArray[np.float64]:
        return _declared_times(episode, int((self._episodes == episode.episode).sum()))

    def frames(self, episode: Episode, indices: Sequence[int], max_side: int | None) -> Iterator[Pixels]:
        for row in np.flatnonzero(self._episodes == episode.episode)[list(indices)]:
            group = int(np.searchsorted(self._group_starts, row, side="right")) - 1
            if self._loaded[0] != (group, episode.camera):
                column = self._table.read_row_group(group, [episode.camera], use_threads=False)[0]
                self._loaded = ((group, episode.camera), column)
            cell = self._loaded[1][int(row - self._group_starts[group])].as_py()
            yield shrunk(still_picture(cell["bytes"] if isinstance(cell, dict) else cell), max_side)


def open_reader(
    opener: Opener, path: Path | None, episode: Episode, decoder: str, note: Callable[[str], None]
) -> Reader:
    if episode.layout == "images":
        return ImageTableReader(path or opener())
    reader = PyAVReader(opener)
    # decord reads no byte ranges, and counts frames, which plain videos with their uneven timing rule out.
    if path is None or episode.length is None or decoder == "pyav":
        return reader
    # Up to 8 bits both give the same pixels, and PyAV is quicker. Above, cached replies are for decord's.
    if decoder == "auto" and (reader.video.codec == "av1" or not _is_deep(reader.video.stream.format)):
        return reader
    return DecordReader(path, reader, note)
