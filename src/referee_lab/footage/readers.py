"""Exact frames from one file. These run only in the decoder process, where a hang can be killed."""

import io
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import av
import numpy as np
from numpy.typing import NDArray

from referee_lab.footage.episodes import Episode

Pixels = NDArray[np.uint8]
MAX_FRAME_SIDE = 8192


class Reader(Protocol):
    def times(self, episode: Episode) -> NDArray[np.float64]:
        """When each frame starts, in seconds from the episode's start, and then when the last one ends."""

    def frames(self, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]: ...


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise ValueError(f"its {width}x{height} frames are over the limit of {MAX_FRAME_SIDE} pixels a side")


def _declared_times(episode: Episode, frames_in_file: int | None) -> NDArray[np.float64]:
    assert episode.length and episode.fps
    needed = episode.first_frame + episode.length
    if frames_in_file is not None and frames_in_file < needed:
        raise ValueError(f"it ends at frame {frames_in_file}, and the episode at frame {needed}")
    return np.arange(episode.length + 1) / float(episode.fps)


class PyAVReader:
    def __init__(self, file: Path | BinaryIO) -> None:
        # A file object keeps FFmpeg from reading "10:15.mp4" as a protocol, and the list of formats
        # keeps it from following a playlist that is named like a video.
        self._container = av.open(
            file.open("rb") if isinstance(file, Path) else file,
            "r",
            container_options={"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"},
            metadata_errors="ignore",
        )
        if not self._container.streams.video:
            raise ValueError("it holds no video")
        self._stream = self._container.streams.video[0]
        self._stream.codec_context.thread_count = 1
        self._stream.codec_context.options = {"err_detect": "explode"}
        _check_size(self._stream.width, self._stream.height)
        self.codec = self._stream.codec_context.codec.canonical_name
        self._tick = float(self._stream.time_base or 0)
        self._stamps: list[int] = []
        self._decoding: Iterator[av.VideoFrame] = iter(())
        self._reached = self._run_up = -np.inf

    def _all_stamps(self) -> list[int]:
        """From the packets: a header's frame count and rate do not hold for phone video."""
        if not self._stamps:
            packets = self._container.demux(self._stream)
            self._stamps = sorted(p.pts for p in packets if p.pts is not None and not p.is_discard)
        if not self._stamps:
            raise ValueError("it holds no frames")
        return self._stamps

    def times(self, episode: Episode) -> NDArray[np.float64]:
        if episode.layout == "shard":
            return _declared_times(episode, self._stream.frames or None)
        if episode.length:
            return _declared_times(episode, len(self._all_stamps()))
        starts = (np.array(self._all_stamps()) - self._all_stamps()[0]) * self._tick
        last_duration = float(np.median(np.diff(starts))) if len(starts) > 1 else 0.04
        return np.append(starts, starts[-1] + last_duration)

    def frames(self, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]:
        for index in indices:
            if episode.layout == "shard":
                step = 1 / (float(episode.fps or 0) * self._tick)
                stamp = (self._stream.start_time or 0) + (episode.first_frame + index) * step
                frame = self._frame_at(stamp, step * 0.45)
            else:
                frame = self._frame_at(self._all_stamps()[index], 0.45)
            if frame is None or frame.is_corrupt:
                raise ValueError(f"frame {episode.first_frame + index} is missing or damaged")
            _check_size(frame.width, frame.height)
            yield np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)).astype(np.uint8)

    def _frame_at(self, stamp: float, slack: float) -> av.VideoFrame | None:
        # Decoding on is cheaper than a seek if the frame is no further than the last seek had to decode.
        ahead, self._reached = stamp - self._reached, -np.inf
        # With reordered frames, a seek can land after the frame that it was aimed at.
        for seconds_early in ([None] if slack < ahead <= self._run_up else []) + [0, 1, 30]:
            if seconds_early is not None:
                self._container.seek(int(stamp + slack - seconds_early / self._tick), stream=self._stream)
                self._decoding = self._container.decode(self._stream)
            for place, frame in enumerate(self._decoding):
                if frame.pts is None or frame.pts > stamp + slack:
                    break
                if place == 0 and seconds_early is not None:
                    self._run_up = stamp - frame.pts + (frame.duration or 0) + slack
                if frame.pts >= stamp - slack:
                    self._reached = frame.pts
                    return frame
        return None


class DecordReader:
    def __init__(self, path: Path) -> None:
        import decord

        # By default decord hands back a neighbour of a frame that it cannot decode.
        self._video = decord.VideoReader(str(path.resolve()), num_threads=1, fault_tol=0)
        self._starts = self._video.get_frame_timestamp(range(len(self._video)))[:, 0].astype(float)

    def times(self, episode: Episode) -> NDArray[np.float64]:
        in_shard = round(self._starts[-1] * float(episode.fps or 0)) + 1
        return _declared_times(episode, in_shard if episode.layout == "shard" else len(self._starts))

    def frames(self, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]:
        fps = float(episode.fps or 0)
        for index in indices:
            number = place = episode.first_frame + index
            if episode.layout == "shard":
                # Counting frames would shift every later episode of a shard that has lost one.
                place = bisect_left(self._starts, (number - 0.45) / fps)
                if place == len(self._starts) or abs(self._starts[place] * fps - number) > 0.45:
                    raise ValueError(f"frame {number} is missing or damaged")
            yield self._video[place].asnumpy()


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

    def frames(self, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]:
        from PIL import Image

        for row in np.flatnonzero(self._episodes == episode.episode)[list(indices)]:
            group = int(np.searchsorted(self._group_starts, row, side="right")) - 1
            if self._loaded[0] != (group, episode.camera):
                column = self._table.read_row_group(group, [episode.camera], use_threads=False)[0]
                self._loaded = ((group, episode.camera), column)
            cell = self._loaded[1][int(row - self._group_starts[group])].as_py()
            image = Image.open(io.BytesIO(cell["bytes"] if isinstance(cell, dict) else cell))
            _check_size(*image.size)
            yield np.asarray(image.convert("RGB"))


def open_reader(file: Path | BinaryIO, episode: Episode, decoder: str) -> Reader:
    if episode.layout == "images":
        return ImageTableReader(file)
    reader = PyAVReader(file)
    # decord reads no byte ranges, and plain videos have rotation tags, uneven timing and VP8.
    if not isinstance(file, Path) or episode.length is None or decoder == "pyav":
        return reader
    # On AV1, PyAV needs a fraction of decord's CPU for the same pixels: see docs/performance.md.
    return reader if decoder == "auto" and reader.codec == "av1" else DecordReader(file)
