"""Listing a source's episodes: LeRobot v2.0, v2.1 and v3.0, or a plain folder of videos."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from referee_lab.errors import UserError
from referee_lab.files import Row, read_jsonl, write_jsonl
from referee_lab.footage.sources import LocalSource, Source

log = logging.getLogger(__name__)
INFO = "meta/info.json"
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".m4v")
FOLDER_CAMERA = "video"
_V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"


@dataclass(frozen=True, slots=True)
class Episode:
    episode: int | str
    camera: str
    file: str = ""
    layout: Literal["shard", "video", "images"] = "video"
    first_frame: int = 0
    # A plain video states neither until it is opened.
    length: int | None = None
    fps: float | None = None
    problem: str | None = None
    task: str | None = None


def write_episodes(path: Path, episodes: Sequence[Episode]) -> None:
    write_jsonl(path, map(asdict, episodes))


def read_episodes(path: Path) -> list[Episode]:
    return [Episode(**row) for row in read_jsonl(path)]


@dataclass
class Catalogue:
    source: Source
    info: Row = field(default_factory=dict)

    @classmethod
    def open(cls, source: Source) -> "Catalogue":
        if not source.exists(INFO):
            return cls(source)
        try:
            with source.open(INFO) as file:
                info = json.loads(file.read())
            version, usable = info["codebase_version"], info["fps"] > 0 and info["features"].keys()
        except (ValueError, KeyError, TypeError, AttributeError):
            usable = False
        if not usable:
            raise UserError(
                f"{source.name}/{INFO} is damaged: it must be JSON with codebase_version, fps and features. "
                "Restore it from where the dataset came from."
            )
        if version not in ("v2.0", "v2.1", "v3.0"):
            raise UserError(f"{source.name} is LeRobot {version}. Convert it to v2.0, v2.1 or v3.0.")
        return cls(source, info)

    @property
    def version(self) -> str | None:
        return self.info.get("codebase_version")

    def cameras(self) -> list[str]:
        if not self.info:
            return [FOLDER_CAMERA]
        declared = [name for name, f in self.info["features"].items() if f.get("dtype") in ("video", "image")]
        if len(declared) > 1 and isinstance(self.source, LocalSource):
            # Datasets declare cameras that they do not hold, and users copy one camera of several.
            held = {part for path in self.source.list("videos") for part in path.split("/")}
            return [name for name in declared if name in held or self._in_table(name)] or declared
        return declared

    def camera(self, wanted: str | None) -> str:
        cameras = self.cameras()
        if not self.info:
            return wanted or FOLDER_CAMERA
        if not cameras:
            raise UserError(f"{self.source.name} has no camera. Choose a dataset with videos or images.")
        matches = [c for c in cameras if c == wanted] or [
            c for c in cameras if wanted is None or wanted.lower() in (c.lower(), c.lower().split(".")[-1])
        ]
        if len(matches) != 1:
            cause = f'has no camera "{wanted}"' if wanted else "has several cameras"
            raise UserError(
                f"{self.source.name} {cause}. Set dataset.camera to one of: {', '.join(cameras)}."
            )
        return matches[0]

    def episodes(self, camera: str, shards: int | None = None) -> list[Episode]:
        """Those in the camera's first `shards` files. One that cannot be used carries its `problem`."""
        listing = self._v3 if self.version == "v3.0" else self._v2 if self.info else self._videos
        episodes: dict[int | str, Episode] = {}
        files: set[str] = set()
        try:
            for episode in listing(camera):
                if episode.file:
                    files.add(episode.file)
                if shards and len(files) > shards:
                    break
                episodes.setdefault(episode.episode, episode)
        except (FileNotFoundError, ValueError, KeyError, IndexError, AttributeError) as error:
            raise UserError(
                f"{self.source.name}/meta is damaged or incomplete ({error}). "
                "Restore it from where the dataset came from."
            ) from None
        if not episodes:
            raise UserError(
                f"{self.source.name} holds no episodes. dataset.source must be a LeRobot dataset "
                f"(the folder that holds {INFO}) or a folder of {', '.join(VIDEO_SUFFIXES)} files."
            )
        return list(episodes.values())

    def _in_table(self, camera: str) -> bool:
        return bool(self.info["features"][camera]["dtype"] == "image")

    def _videos(self, camera: str) -> Iterator[Episode]:
        for path in self.source.list(""):
            if path.endswith(f"/{INFO}"):
                raise UserError(
                    f"{self.source.name} holds the LeRobot dataset {path.removesuffix('/' + INFO)}, whose "
                    "videos are not plain episodes. Point dataset.source at that folder."
                )
            if path.lower().endswith(VIDEO_SUFFIXES):
                yield Episode(path, camera, path)

    def v2_rows(self) -> list[Row]:
        with self.source.open("meta/episodes.jsonl") as file:
            return [json.loads(line) for line in file.read().splitlines() if line.strip()]

    def v2_file(self, number: int, camera: str | None) -> str:
        """The episode's video or, with no camera, its table."""
        declared = self.info["video_path" if camera else "data_path"]
        chunk = number // (self.info.get("chunks_size") or 1000)
        fields = {"episode_index": number, "episode_chunk": chunk, "video_key": camera}
        path = _inside(declared.format(**fields))
        standard = _inside((_V2_VIDEO if camera else _V2_DATA).format(**fields))
        # GR00T's datasets declare a chunk per episode, and keep their files in the standard place.
        return standard if path != standard and not self.source.exists(path) else path

    def _v2(self, camera: str) -> Iterator[Episode]:
        images = self._in_table(camera)
        for place, row in enumerate(self.v2_rows(), start=1):
            if problem := _row_problem(row, ["episode_index", "length"]):
                yield _unusable(row, camera, f"meta/episodes.jsonl row {place}", problem)
                continue
            number = int(row["episode_index"])
            file = self.v2_file(number, None if images else camera)
            layout: Any = "images" if images else "video"
            yield Episode(
                number, camera, file, layout, 0, int(row["length"]), self.info["fps"], task=_task(row)
            )

    def _v3(self, camera: str) -> Iterator[Episode]:
        import pyarrow.parquet as pq

        images, fps = self._in_table(camera), self.info["fps"]
        # Each camera rolls over to a new file at its own pace, so the data file's index won't do.
        prefix = "data/" if images else f"videos/{camera}/"
        parts = ["chunk_index", "file_index", *([] if images else ["from_timestamp", "to_timestamp"])]
        columns = ["episode_index", "length", *(prefix + part for part in parts)]
        template = self.info["data_path" if images else "video_path"]
        for table in [path for path in self.source.list("meta/episodes") if path.endswith(".parquet")]:
            with self.source.open(table) as file:
                rows = pq.ParquetFile(file).read([*columns, "tasks"], use_threads=False).to_pylist()
            for place, row in enumerate(rows, start=1):
                if problem := _row_problem(row, columns):
                    yield _unusable(row, camera, f"{table} row {place}", problem)
                    continue
                number, length, chunk, index = (int(row[column]) for column in columns[:4])
                path = _inside(template.format(video_key=camera, chunk_index=chunk, file_index=index))
                if images:
                    yield Episode(number, camera, path, "images", 0, length, fps, task=_task(row))
                    continue
                first, stop = (round(row[column] * fps) for column in columns[4:])
                if stop - first < length:
                    problem = f"it has {length} rows but only {stop - first} frames of video"
                yield Episode(number, camera, path, "shard", first, length, fps, problem, _task(row))


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"the path {path} leads out of the dataset")
    return path


def _task(row: Row) -> str | None:
    tasks = row.get("tasks")
    texts = (
        task.strip() for task in (tasks if isinstance(tasks, list) else [tasks]) if isinstance(task, str)
    )
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _row_problem(row: Row, columns: Sequence[str]) -> str | None:
    if empty := [column for column in columns if not _is_number(row.get(column))]:
        return f"its metadata has no {', '.join(empty)}"
    return None if row["length"] else "it has no frames"


def _unusable(row: Row, camera: str, place: str, problem: str) -> Episode:
    name = int(row["episode_index"]) if _is_number(row.get("episode_index")) else place
    return Episode(name, camera, problem=problem)
