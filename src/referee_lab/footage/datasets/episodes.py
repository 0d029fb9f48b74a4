"""Listing a source's episodes: LeRobot v2.0, v2.1 and v3.0, or a plain folder of videos."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from referee_lab.errors import UserError
from referee_lab.footage.datasets.contradictions import mark_contradictions
from referee_lab.footage.datasets.lerobot_metadata import EpisodeTable, ForeignRow, Span, inside, span_of
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.datasets.video_files import VIDEO_SUFFIXES, looks_like_video
from referee_lab.storage.files import read_jsonl, write_jsonl

INFO = "meta/info.json"
FOLDER_CAMERA = "video"
_V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
Layout = Literal["shard", "video", "images"]


@dataclass(frozen=True, slots=True)
class Episode:
    episode: int | str
    camera: str
    file: str = ""
    layout: Layout = "video"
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
    info: dict[str, Any] = field(default_factory=dict)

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
        if len(declared) > 1 and self.source.root:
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
        spans: dict[int | str, Span] = {}
        files: dict[str, int] = {}
        try:
            for span in listing(camera):
                if (earlier := spans.setdefault(span.episode, span)) != span:
                    earlier.problem = earlier.problem or "its metadata has two rows that differ"
                if span.file and files.setdefault(span.file, len(files)) == shards:
                    break
        except (FileNotFoundError, ValueError, KeyError, IndexError, AttributeError) as error:
            raise UserError(
                f"{self.source.name}/meta is damaged or incomplete ({error}). "
                "Restore it from where the dataset came from."
            ) from None
        if not spans:
            raise UserError(
                f"{self.source.name} holds no episodes. dataset.source must be a LeRobot dataset "
                f"(the folder that holds {INFO}) or a folder of {', '.join(VIDEO_SUFFIXES)} files."
            )
        layout = self._layout(camera)
        if layout == "shard":
            mark_contradictions(list(spans.values()))
        return [
            Episode(
                s.episode,
                camera,
                s.file,
                layout,
                s.first,
                s.length or None,
                self.info.get("fps"),
                s.problem,
                s.task,
            )
            for s in spans.values()
            if not s.file or files[s.file] != shards
        ]

    def _layout(self, camera: str) -> Layout:
        if self.info and self._in_table(camera):
            return "images"
        return "shard" if self.version == "v3.0" else "video"

    def _in_table(self, camera: str) -> bool:
        return bool(self.info["features"][camera]["dtype"] == "image")

    def _videos(self, camera: str) -> Iterator[Span]:
        for path in self.source.list(""):
            if path.endswith(f"/{INFO}"):
                raise UserError(
                    f"{self.source.name} holds the LeRobot dataset {path.removesuffix('/' + INFO)}, whose "
                    "videos are not plain episodes. Point dataset.source at that folder."
                )
            if path.lower().endswith(VIDEO_SUFFIXES):
                yield Span(path, path)
            elif looks_like_video(path, self.source.root):
                yield Span(
                    path,
                    problem="files of this kind are not read. Convert it to MP4, or rename it if it is one",
                )

    def v2_rows(self) -> list[ForeignRow]:
        with self.source.open("meta/episodes.jsonl") as file:
            return [json.loads(line) for line in file.read().splitlines() if line.strip()]

    def v2_file(self, number: int, camera: str | None) -> str:
        """The episode's video or, with no camera, its table."""
        declared = self.info["video_path" if camera else "data_path"]
        chunk = number // (self.info.get("chunks_size") or 1000)
        fields = {"episode_index": number, "episode_chunk": chunk, "video_key": camera}
        path = inside(declared.format(**fields))
        standard = inside((_V2_VIDEO if camera else _V2_DATA).format(**fields))
        # GR00T's datasets declare a chunk per episode, and keep their files in the standard place.
        return standard if path != standard and not self.source.exists(path) else path

    def _v2(self, camera: str) -> Iterator[Span]:
        for place, row in enumerate(self.v2_rows(), start=1):
            span = span_of(row, f"meta/episodes.jsonl row {place}")
            if not span.problem:
                span.file = self.v2_file(int(span.episode), None if self._in_table(camera) else camera)
            yield span

    def _v3(self, camera: str) -> Iterator[Span]:
        return EpisodeTable(self.source, self.info, camera, self._in_table(camera)).spans()
