"""Encodes plain videos as a LeRobot v2.1 dataset, from which an export is then made as from any other."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

from referee_lab.footage.datasets.episodes import INFO, Episode
from referee_lab.footage.datasets.lerobot_metadata import EPISODE_LINES
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder, require_usable
from referee_lab.progress import progress
from referee_lab.storage.files import write_json, write_jsonl

CAMERA = "observation.images.video"
_FRAMES_AT_ONCE = 16
_SMALLEST_SIDE = 64  # Of what the AV1 encoder takes.
_LEROBOT_ENCODER = {"g": "2", "crf": "30", "preset": "12"}
Size = tuple[int, int]


def encode_as_dataset(
    source: Source, wanted: Mapping[Episode, range | None], root: Path
) -> tuple[list[Episode], dict[int | str, str]]:
    """Encode those frames of each video as an episode. Return the videos that were, and why others were not.

    A dataset has one size and rate, so the others are letterboxed and resampled to the first video's.
    """
    os.environ.setdefault("SVT_LOG", "1")  # Or the encoder prints its settings for each video.
    encoded: list[Episode] = []
    left_out, lengths, form = {}, [], None
    with Decoder(source) as decoder, progress("encoding", len(wanted), "video") as bar:
        for video, frames in wanted.items():
            try:
                require_usable(source, video)
                form = form or _size_and_rate(decoder, video)
                indices = _resampled(decoder, video, frames, form[1])
                _encode(
                    _pictures(decoder, video, indices),
                    *form,
                    root / f"videos/{CAMERA}/episode_{len(encoded)}.mp4",
                )
            except UnusableEpisodeError as error:
                left_out[video.episode] = str(error)
            else:
                encoded.append(video)
                lengths.append(len(indices))
            bar.update()
    if form:
        _write_tables(root, [str(video.episode) for video in encoded], lengths, *form)
    return encoded, left_out


def _size_and_rate(decoder: Decoder, video: Episode) -> tuple[Size, int]:
    times, (height, width, _) = decoder.timeline(video).times, decoder.frames(video, [0])[0].shape
    size = max(_SMALLEST_SIDE, width // 2 * 2), max(_SMALLEST_SIDE, height // 2 * 2)
    return size, max(1, round((len(times) - 1) / times[-1]))


def _resampled(decoder: Decoder, video: Episode, frames: range | None, fps: int) -> list[int]:
    """Pick the frame that is on screen in the middle of each tick of the new rate."""
    times = decoder.timeline(video).times
    frames = frames or range(len(times) - 1)
    start, end = times[frames.start], times[frames.stop]
    moments = start + (np.arange(max(1, round((end - start) * fps))) + 0.5) / fps
    return list(map(int, np.minimum(np.searchsorted(times, moments) - 1, frames[-1])))


def _pictures(decoder: Decoder, video: Episode, indices: Sequence[int]) -> Iterator[Image.Image]:
    for start in range(0, len(indices), _FRAMES_AT_ONCE):
        wanted = indices[start : start + _FRAMES_AT_ONCE]
        distinct = sorted(set(wanted))
        decoded = dict(zip(distinct, decoder.frames(video, distinct), strict=True))
        yield from (Image.fromarray(decoded[index]) for index in wanted)


def _encode(pictures: Iterator[Image.Image], size: Size, fps: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.resolve()), "w") as container:
        stream = container.add_stream("libsvtav1", fps, _LEROBOT_ENCODER)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(ImageOps.pad(picture, size))))
        container.mux(stream.encode())


def _write_tables(root: Path, names: Sequence[str], lengths: Sequence[int], size: Size, fps: int) -> None:
    """Describe the encoded videos. Each one's task is its path."""
    (root / "data").mkdir(parents=True)
    for number, length in enumerate(lengths):
        pq.write_table(pa.table({"task_index": [number] * length}), root / f"data/episode_{number}.parquet")
    episodes = [{"episode_index": n, "tasks": [name], "length": lengths[n]} for n, name in enumerate(names)]
    write_jsonl(root / EPISODE_LINES, episodes)
    write_jsonl(root / "meta/tasks.jsonl", [{"task_index": n, "task": name} for n, name in enumerate(names)])
    width, height = size
    about = {"video.width": width, "video.height": height, "video.channels": 3, "video.fps": fps}
    about_codec = {
        "video.codec": "av1",
        "video.pix_fmt": "yuv420p",
        "has_audio": False,
        "is_depth_map": False,
    }
    camera = {"dtype": "video", "shape": [height, width, 3], "names": ["height", "width", "channels"]}
    info = {
        "codebase_version": "v2.1",
        "fps": fps,
        "data_path": "data/episode_{episode_index}.parquet",
        "video_path": "videos/{video_key}/episode_{episode_index}.mp4",
        "features": {CAMERA: camera | {"info": about | about_codec}},
    }
    write_json(root / INFO, info)
