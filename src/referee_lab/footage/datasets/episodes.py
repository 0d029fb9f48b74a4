"""Lists a source's episodes: LeRobot v2.0, v2.1 and v3.0, or a plain folder of videos."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from referee_lab.errors import UserError
from referee_lab.footage.datasets.contradictions import mark_contradictions
from referee_lab.footage.datasets.lerobot_metadata import Span, locate_episodes, video_template
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.datasets.video_files import VIDEO_SUFFIXES, clutter, looks_like_video
from referee_lab.storage.files import read_jsonl, write_jsonl

INFO = "meta/info.json"
FOLDER_CAMERA = "video"
_DAMAGE = (FileNotFoundError, ValueError, KeyError, IndexError, AttributeError)
Layout = Literal["shard", "video", "images"]
"""An episode's frames lie in a video that it shares, in one of its own, or in a table."""


@dataclass(frozen=True, slots=True)
class Episode:
    """Locates one camera's frames of an episode. One that cannot be used carries its `problem`."""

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
    """Store episodes for a later job, as JSON lines."""
    write_jsonl(path, map(asdict, episodes))


def read_episodes(path: Path) -> list[Episode]:
    """Read what `write_episodes` stored."""
    return [Episode(**row) for row in read_jsonl(path)]


@dataclass
class Catalogue:
    """Lists a source's cameras and episodes. `info` is a LeRobot dataset's, and empty for plain videos."""

    source: Source
    info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def open(cls, source: Source) -> "Catalogue":
        """Read and check the source's info.json, if it has one."""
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
        if (storage := info.get("storage_format") or "lerobot") != "lerobot":
            raise UserError(
                f"{source.name} is stored as {storage}, and only LeRobot's parquet and video files are read. "
                "Give the dataset that it was converted from."
            )
        return cls(source, info)

    @property
    def version(self) -> str | None:
        return self.info.get("codebase_version")

    def cameras(self) -> list[str]:
        """List the cameras that the source holds."""
        return self._held_cameras if self.info else [FOLDER_CAMERA]

    def absent_cameras(self) -> list[str]:
        """List the cameras that info.json declares, and that have no video at all."""
        return [camera for camera in self._declared_cameras if camera not in self._held_cameras]

    @property
    def _declared_cameras(self) -> list[str]:
        features = self.info.get("features", {}).items()
        return [name for name, feature in features if feature.get("dtype") in ("video", "image")]

    @cached_property
    def _held_cameras(self) -> list[str]:
        # Datasets declare cameras that they do not hold, and users copy one camera of several.
        declared = self._declared_cameras
        if len(declared) < 2 or all(self._in_table(name) or self._has_a_video(name) for name in declared):
            return declared
        held = {part for path in self.source.list("videos") for part in path.split("/")}
        return [name for name in declared if name in held or self._in_table(name)] or declared

    def _has_a_video(self, camera: str) -> bool:
        """Look for a camera's first file. That is quick, and listing a large dataset's videos is not."""
        numbers = {"chunk": 0, "file": 0, "episode": 0}
        with suppress(ValueError):
            return self.source.exists(video_template(self.info, camera).path(numbers))
        return False

    def is_depth(self, camera: str) -> bool:
        """Tell whether a camera records depth, by its flag or else by its name."""
        feature = self.info.get("features", {}).get(camera, {})
        about = (feature.get("info") or {}) | (feature.get("video_info") or {})
        return bool(about.get("is_depth_map") or about.get("video.is_depth_map") or "depth" in camera.lower())

    def camera(self, wanted: str | None, setting: str = "dataset.camera") -> str:
        """Find a camera by its full name or its last part. A refusal tells the user to change `setting`."""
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
            raise UserError(f"{self.source.name} {cause}. Set {setting} to one of: {', '.join(cameras)}.")
        return matches[0]

    def episodes(self, camera: str, shards: int | None = None) -> list[Episode]:
        """List the episodes in the camera's first `shards` files, or in all."""
        layout = self._layout(camera)
        spans, files = self._spans(None if layout == "images" else camera, shards)
        if layout == "shard":
            mark_contradictions(spans)
        fps = self.info.get("fps")
        return [
            Episode(s.episode, camera, s.file, layout, s.first, s.length or None, fps, s.problem, s.task)
            for s in spans
            if not s.file or files[s.file] != shards
        ]

    def data_files(self) -> dict[int | str, str]:
        """Name the parquet file that holds each LeRobot episode's rows."""
        return {span.episode: span.file for span in self._spans(None, None)[0] if not span.problem}

    def skipped(self) -> list[str]:
        """List a plain folder's videos that are no recordings: deleted files, previews and proxies."""
        return [] if self.info else clutter(self._video_files)

    def _spans(self, camera: str | None, shards: int | None) -> tuple[list[Span], dict[str, int]]:
        """Read rows up to the first that lies past `shards` files, and number the files."""
        spans: dict[int | str, Span] = {}
        files: dict[str, int] = {}
        try:
            for span in locate_episodes(self.source, self.info, camera) if self.info else self._videos():
                if (earlier := spans.setdefault(span.episode, span)) != span:
                    earlier.problem = earlier.problem or "its metadata has two rows that differ"
                if span.file and files.setdefault(span.file, len(files)) == shards:
                    break
        except _DAMAGE as error:
            raise UserError(
                f"{self.source.name}/meta is damaged or incomplete ({error}). "
                "Restore it from where the dataset came from."
            ) from None
        if not spans:
            raise UserError(
                f"{self.source.name} holds no episodes. Give a LeRobot dataset "
                f"(the folder that holds {INFO}) or a folder of {', '.join(VIDEO_SUFFIXES)} files."
            )
        return list(spans.values()), files

    def _layout(self, camera: str) -> Layout:
        if self.info and self._in_table(camera):
            return "images"
        return "shard" if self.version == "v3.0" else "video"

    def _in_table(self, camera: str) -> bool:
        return bool(self.info["features"][camera]["dtype"] == "image")

    @cached_property
    def _video_files(self) -> list[str]:
        paths = self.source.list("")
        if nested := [path for path in paths if path.endswith(f"/{INFO}")]:
            raise UserError(
                f"{self.source.name} holds the LeRobot dataset {nested[0].removesuffix('/' + INFO)}, whose "
                "videos are not plain episodes. Give that folder as the footage."
            )
        return [path for path in paths if looks_like_video(path, self.source.root)]

    def _videos(self) -> Iterator[Span]:
        skipped = set(self.skipped())
        for path in self._video_files:
            if path in skipped:
                continue
            if path.lower().endswith(VIDEO_SUFFIXES):
                yield Span(path, path)
            else:
                advice = "Convert it to MP4, or rename it if it is one"
                yield Span(path, problem=f"files of this kind are not read. {advice}")
