"""Writing chosen episodes as a new LeRobot v3.0 dataset, through lerobot's own tools."""

import importlib.util
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from referee_lab.errors import MissingExtraError, UserError
from referee_lab.files import Row, read_jsonl, require_disk, write_json
from referee_lab.footage.decoder import Decoder, UnusableEpisodeError
from referee_lab.footage.episodes import Catalogue, Episode
from referee_lab.footage.pictures import Pixels
from referee_lab.footage.sources import LocalSource, Source
from referee_lab.hub import call_hub

log = logging.getLogger(__name__)
RECORD = "meta/referee-lab.json"
_REPO = "local/exported"
_FRAMES_AT_ONCE = 16
_WRITTEN_BY_LEROBOT = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_SMALLEST_SIDE = 64  # Of what the AV1 encoder takes.


def require_lerobot(purpose: str) -> None:
    if importlib.util.find_spec("lerobot") is None:
        raise MissingExtraError(purpose, "lerobot (on Python 3.12 or later)", "lerobot")


def whole_dataset(source: Source, cache: Path) -> Path:
    """lerobot works on a folder with every camera and table."""
    if isinstance(source, LocalSource):
        return source.root
    from huggingface_hub import snapshot_download

    options: Row = {"repo_type": "dataset", "revision": source.commit, "cache_dir": cache / "snapshots"}
    files: Any = call_hub(source.name, lambda: snapshot_download(source.name, dry_run=True, **options))
    size = sum(file.file_size for file in files if file.will_download)
    log.info("%s: lerobot needs the whole dataset, %.1f MB to download.", source.name, size / 1e6)
    require_disk(cache, size)
    return Path(str(call_hub(source.name, lambda: snapshot_download(source.name, **options))))


def open_with_lerobot(root: Path) -> Any:
    # Given a folder that it cannot read, lerobot would download into it. Offline, it cannot.
    from huggingface_hub import constants

    os.environ["HF_HUB_OFFLINE"], constants.HF_HUB_OFFLINE = "1", True
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    try:
        return LeRobotDataset(_REPO, root=root, return_uint8=True)
    except Exception as error:  # lerobot has no error type of its own.
        raise UserError(
            f"{root}: lerobot cannot open it ({error}). It needs a complete v3.0 dataset."
        ) from None


def check_destination(destination: Path, root: Path) -> None:
    target, source = destination.resolve(), root.resolve()
    if target.is_relative_to(source) or source.is_relative_to(target):
        raise UserError(f"export.path ({destination}) overlaps the source. Choose a folder outside it.")
    if destination.exists() and not (destination / RECORD).is_file() and any(destination.iterdir()):
        raise UserError(
            f"export.path ({destination}) holds files that are no earlier export. Choose another."
        )


def export_episodes(root: Path, episodes: Sequence[Episode], destination: Path, cache: Path) -> None:
    """The earlier export, if any, is replaced only once the new one is whole."""
    check_destination(destination, root)
    catalogue = Catalogue.open(LocalSource(root, cache))
    scratch = destination.resolve().with_name(f".{destination.resolve().name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        if catalogue.version == "v3.0":
            dataset = open_with_lerobot(root)
            from lerobot.datasets.dataset_tools import split_dataset

            split_dataset(dataset, {"passed": [int(episode.episode) for episode in episodes]}, scratch)
        else:
            with Decoder(catalogue.source) as decoder:
                _rewrite(catalogue, decoder, episodes, scratch / "passed")
    except (UnusableEpisodeError, ValueError, KeyError, AssertionError) as error:
        raise UserError(f"{root} could not be exported: {error}. Repair or remove what this names.") from None
    write_json(scratch / "passed" / RECORD, {"format": 1, "source_episodes": [e.episode for e in episodes]})
    shutil.rmtree(destination, ignore_errors=True)
    (scratch / "passed").replace(destination)
    shutil.rmtree(scratch)


def _frames(decoder: Decoder, episode: Episode, indices: Sequence[int]) -> Iterator[Pixels]:
    for start in range(0, len(indices), _FRAMES_AT_ONCE):
        wanted = indices[start : start + _FRAMES_AT_ONCE]
        distinct = sorted(set(wanted))
        decoded = dict(zip(distinct, decoder.frames(episode, distinct), strict=True))
        yield from (decoded[index] for index in wanted)


def _picture_feature(dtype: str, frame: Pixels) -> Row:
    return {"dtype": dtype, "shape": frame.shape, "names": ["height", "width", "channels"]}


def _plain_videos(decoder: Decoder, episodes: Sequence[Episode]) -> tuple[int, Row, Any]:
    """A dataset has one size and rate, so the others are letterboxed and resampled to the first video's."""
    times, (height, width, _) = decoder.times(episodes[0]), decoder.frames(episodes[0], [0])[0].shape
    fps, camera = max(1, round((len(times) - 1) / times[-1])), "observation.images.video"
    size = (max(_SMALLEST_SIDE, width // 2 * 2), max(_SMALLEST_SIDE, height // 2 * 2))

    def rows(episode: Episode) -> Iterator[Row]:
        times = decoder.times(episode)
        moments = (np.arange(max(1, round(times[-1] * fps))) + 0.5) / fps
        for frame in _frames(decoder, episode, (np.searchsorted(times[:-1], moments) - 1).tolist()):
            yield {camera: np.array(ImageOps.pad(Image.fromarray(frame), size)), "task": str(episode.episode)}

    return fps, {camera: _picture_feature("video", np.empty((size[1], size[0], 3), np.uint8))}, rows


def _older_lerobot(
    catalogue: Catalogue, decoder: Decoder, episodes: Sequence[Episode]
) -> tuple[int, Row, Any]:
    """lerobot's own converter takes neither v2.0 nor a partial dataset, and rewrites its source."""
    import pyarrow.parquet as pq

    source, declared = catalogue.source, catalogue.info["features"]
    views = {camera: {e.episode: e for e in catalogue.episodes(camera)} for camera in catalogue.cameras()}
    with source.open("meta/tasks.jsonl") as file:
        tasks = {row["task_index"]: row["task"] for row in read_jsonl(Path(file.name))}

    def table(episode: Episode) -> Any:
        return pq.read_table(source.on_disk(catalogue.v2_file(int(episode.episode), None)))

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

    def rows(episode: Episode) -> Iterator[Row]:
        records = table(episode).select([*kept, "task_index"]).to_pylist()
        streams = [_frames(decoder, view[episode.episode], range(len(records))) for view in views.values()]
        for record, *frames in zip(records, *streams, strict=True):
            values = {name: typed(name, record[name]) for name in kept}
            yield values | dict(zip(views, frames, strict=True)) | {"task": tasks[int(record["task_index"])]}

    return round(catalogue.info["fps"]), features, rows


def _rewrite(catalogue: Catalogue, decoder: Decoder, episodes: Sequence[Episode], root: Path) -> None:
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    fps, features, rows = (
        _older_lerobot(catalogue, decoder, episodes)
        if catalogue.version
        else _plain_videos(decoder, episodes)
    )
    dataset = LeRobotDataset.create(
        _REPO, fps, features, root=root, robot_type=catalogue.info.get("robot_type")
    )
    for episode in episodes:
        for row in rows(episode):
            dataset.add_frame(row)
        dataset.save_episode(parallel_encoding=False)
    dataset.finalize()
