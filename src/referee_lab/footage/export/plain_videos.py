"""Encodes plain videos as a LeRobot v2.1 dataset, from which an export is then made as from any other."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps

from referee_lab.footage.datasets.episodes import FOLDER_CAMERA, INFO, Catalogue, Episode
from referee_lab.footage.datasets.lerobot_metadata import EPISODE_LINES
from referee_lab.footage.export.plan import Part
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder, require_usable
from referee_lab.messages.progress import progress
from referee_lab.storage.files import write_json, write_jsonl

CAMERA = "observation.images.video"
_FRAMES_AT_ONCE = 16
_SMALLEST_SIDE = 64  # Of what the AV1 encoder takes.
_LEROBOT_ENCODER = {"g": "2", "crf": "30", "preset": "12"}
Size = tuple[int, int]
Form = tuple[int, int, int]
"""A video's width, height and frames a second."""


@dataclass
class Encoded:
    """Says which parts became episodes, why some videos did not, and how others changed."""

    parts: list[Part] = field(default_factory=list)
    left_out: dict[int | str, str] = field(default_factory=dict)
    changed: dict[int | str, list[str]] = field(default_factory=dict)


def encode_as_dataset(catalogue: Catalogue, parts: Sequence[Part], root: Path) -> Encoded:
    """Encode each part of a video as an episode.

    A dataset has one size and one rate. They are the largest among the videos, so that none loses detail.
    """
    os.environ.setdefault("SVT_LOG", "1")  # Or the encoder prints its settings for each video.
    videos = {video.episode: video for video in catalogue.episodes(FOLDER_CAMERA)}
    done, lengths, forms = Encoded(), list[int](), {}
    with Decoder(catalogue.source) as decoder, progress("encoding", len(parts), "video") as bar:
        for name in dict(parts):
            try:
                require_usable(catalogue.source, videos[name])
                forms[name] = _form(decoder, videos[name])
            except UnusableEpisodeError as error:
                done.left_out[name] = str(error)
        if not forms:
            return done
        width, height, fps = np.max([*forms.values()], axis=0).tolist()
        size = max(_SMALLEST_SIDE, width + width % 2), max(_SMALLEST_SIDE, height + height % 2)
        for name, frames in (part for part in parts if part[0] in forms):
            try:
                indices = _resampled(decoder, videos[name], frames, fps)
                path = root / f"videos/{CAMERA}/episode_{len(lengths)}.mp4"
                _encode(_pictures(decoder, videos[name], indices), size, fps, path)
            except UnusableEpisodeError as error:
                done.left_out[name] = str(error)
                continue
            done.parts.append((name, frames))
            lengths.append(len(indices))
            total = len(frames or decoder.timeline(videos[name]).times[1:])
            if changes := [*_changes(forms[name], (width, height, fps), total - len(set(indices)))]:
                done.changed.setdefault(name, []).extend(changes)
            bar.update()
    _write_tables(root, [str(name) for name, _ in done.parts], lengths, size, fps)
    return done


def _form(decoder: Decoder, video: Episode) -> Form:
    times, (height, width, _) = decoder.timeline(video).times, decoder.frames(video, [0])[0].shape
    # By the usual step, since a recording that stalls has a lower mean rate than most of its frames.
    return width, height, max(1, round(1 / float(np.median(np.diff(times)) or 1)))


def _changes(own: Form, shared: Form, lost: int) -> Iterator[str]:
    if own[:2] != shared[:2]:
        yield "enlarges or pads a smaller video to {}x{}".format(*shared)
    if own[2] != shared[2]:
        yield f"repeats the frames of a slower video, for {shared[2]} a second"
    if lost:
        yield f"leaves out frames that follow each other quicker than {shared[2]} a second"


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
