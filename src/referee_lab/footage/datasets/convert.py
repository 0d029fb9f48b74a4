"""Writing plain videos, or a dataset of LeRobot v2, frame by frame through lerobot's writer."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.images import Pixels
from referee_lab.storage.files import read_jsonl

log = logging.getLogger(__name__)
REPO = "local/exported"
_FRAMES_AT_ONCE = 16
_WRITTEN_BY_LEROBOT = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_SMALLEST_SIDE = 64  # Of what the AV1 encoder takes.
LerobotDict = dict[str, Any]
Plan = tuple[int, LerobotDict, Callable[[Episode], Iterator[LerobotDict]]]
"""The new dataset's rate and features, and the rows of an episode."""


def _frames(decoder: Decoder, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]:
    for start in range(0, len(indices), _FRAMES_AT_ONCE):
        wanted = indices[start : start + _FRAMES_AT_ONCE]
        distinct = sorted(set(wanted))
        decoded = dict(zip(distinct, decoder.frames(episode, distinct), strict=True))
        yield from (decoded[index] for index in wanted)


def _picture_feature(dtype: str, frame: Pixels) -> LerobotDict:
    return {"dtype": dtype, "shape": frame.shape, "names": ["height", "width", "channels"]}


def _plain_videos(decoder: Decoder, episodes: Sequence[Episode]) -> Plan:
    """A dataset has one size and rate, so the others are letterboxed and resampled to the first video's."""
    times, (height, width, _) = decoder.timeline(episodes[0]).times, decoder.frames(episodes[0], [0])[0].shape
    fps, camera = max(1, round((len(times) - 1) / times[-1])), "observation.images.video"
    size = (max(_SMALLEST_SIDE, width // 2 * 2), max(_SMALLEST_SIDE, height // 2 * 2))

    def rows(episode: Episode) -> Iterator[LerobotDict]:
        times = decoder.timeline(episode).times
        moments = (np.arange(max(1, round(times[-1] * fps))) + 0.5) / fps
        for frame in _frames(decoder, episode, (np.searchsorted(times[:-1], moments) - 1).tolist()):
            yield {camera: np.array(ImageOps.pad(Image.fromarray(frame), size)), "task": str(episode.episode)}

    return fps, {camera: _picture_feature("video", np.empty((size[1], size[0], 3), np.uint8))}, rows


def _older_lerobot(catalogue: Catalogue, decoder: Decoder, episodes: Sequence[Episode]) -> Plan:
    """lerobot's own converter takes neither v2.0 nor a partial dataset, and rewrites its source."""
    import pyarrow.parquet as pq

    source, declared = catalogue.source, catalogue.info["features"]
    views = {camera: {e.episode: e for e in catalogue.episodes(camera)} for camera in catalogue.cameras()}
    with source.open("meta/tasks.jsonl") as file:
        tasks = {row["task_index"]: row["task"] for row in read_jsonl(Path(file.name))}

    files = catalogue.data_files()

    def table(episode: Episode) -> Any:
        return pq.read_table(source.on_disk(files[episode.episode]))

    others = [name for name in table(episodes[0]).column_names if name not in (*views, *_WRITTEN_BY_LEROBOT)]
    kept = [
        name
        for name in others
        if name in declared and declared[name]["dtype"] not in ("binary", "image", "video")
    ]
    if dropped := sorted(set(others) - set(kept)):
        log.warning(
            "LeRobot v3.0 cannot hold these columns, so the export lacks them: %s.", ", ".join(dropped)
        )
    features = {
        n: {
            "dtype": declared[n]["dtype"],
            "shape": tuple(declared[n]["shape"]),
            "names": declared[n].get("names"),
        }
        for n in kept
    }
    for camera, view in views.items():
        features[camera] = _picture_feature(
            declared[camera]["dtype"], decoder.frames(view[episodes[0].episode], [0])[0]
        )

    def typed(name: str, value: object) -> object:
        feature = features[name]
        return (
            value
            if feature["dtype"] == "string"
            else np.array(value, feature["dtype"]).reshape(feature["shape"])
        )

    def rows(episode: Episode) -> Iterator[LerobotDict]:
        records = table(episode).select([*kept, "task_index"]).to_pylist()
        streams = [_frames(decoder, view[episode.episode], range(len(records))) for view in views.values()]
        for record, *frames in zip(records, *streams, strict=True):
            values = {name: typed(name, record[name]) for name in kept}
            yield values | dict(zip(views, frames, strict=True)) | {"task": tasks[int(record["task_index"])]}

    return round(catalogue.info["fps"]), features, rows


def rewrite(
    catalogue: Catalogue, decoder: Decoder, episodes: Sequence[Episode], root: Path
) -> dict[int | str, str]:
    """Returns the episodes that turned out to be damaged, with the reason."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    fps, features, rows = (
        _older_lerobot(catalogue, decoder, episodes)
        if catalogue.version
        else _plain_videos(decoder, episodes)
    )
    dataset = LeRobotDataset.create(
        REPO, fps, features, root=root, robot_type=catalogue.info.get("robot_type")
    )
    damaged = {}
    for episode in episodes:
        try:
            for row in rows(episode):
                dataset.add_frame(row)
        except UnusableEpisodeError as error:
            damaged[episode.episode] = str(error)
            dataset.clear_episode_buffer()
        else:
            dataset.save_episode(parallel_encoding=False)
    dataset.finalize()
    return damaged
