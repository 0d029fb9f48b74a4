"""A clip, and the folder in which stages hand clips and their keyframes to each other."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from referee_lab.files import read_json, read_jsonl, replacing, write_json, write_jsonl


@dataclass(frozen=True, slots=True)
class Clip:
    id: str
    episode: int | str
    camera: str
    start: float
    end: float
    frame_indices: list[int]
    crop: list[int] | None
    sha256: list[str]
    sizes: list[int]
    brightness: float
    sharpness: float
    episode_seconds: float
    episode_clips: int
    """How many clips `route` can cut from the episode."""
    source_file: str
    source_hash: str
    answer: str | None = None
    gripper_share: float | None = None
    task: str | None = None
    """The instruction of a LeRobot episode."""
    offset: int = 0
    """Where its keyframes start in the folder's pack."""

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    def split(self, packed: bytes) -> list[bytes]:
        frames, start = [], 0
        for size in self.sizes:
            frames.append(packed[start : start + size])
            start += size
        return frames


_FIELDS = [one.name for one in fields(Clip)]
Cut = tuple[Clip, list[bytes]]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Footage that gave no clip. With no start and end, it is the whole episode."""

    episode: int | str
    reason: str
    start: float | None = None
    end: float | None = None
    seconds: float | None = None
    """None where the footage is too damaged to tell."""


@dataclass(frozen=True)
class Summary:
    dataset: str
    revision: str | None = None
    attribution: str | None = None
    left_out: list[LeftOut] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Summary":
        stored = read_json(path)
        return cls(**stored | {"left_out": [LeftOut(**row) for row in stored["left_out"]]})

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))


class ClipFolder:
    """Keyframes lie end to end in one file: a million small files would swamp a shared file system."""

    def __init__(self, folder: Path, table: Path | None = None) -> None:
        self.table = table or folder / "clips.jsonl"
        self.pack = folder / "frames.pack"
        self.summary_file = folder / "footage.json"

    def __iter__(self) -> Iterator[Clip]:
        return (Clip(**row) for row in read_jsonl(self.table))

    def __len__(self) -> int:
        with self.table.open("rb") as file:
            return sum(1 for _ in file)

    @property
    def summary(self) -> Summary:
        return Summary.read(self.summary_file)

    @cached_property
    def _packed(self) -> BinaryIO:
        return self.pack.open("rb", buffering=0)

    def frames(self, clip: Clip) -> list[bytes]:
        return clip.split(os.pread(self._packed.fileno(), sum(clip.sizes), clip.offset))

    def write(self, cuts: Iterable[Cut]) -> int:
        count = 0
        with replacing(self.table) as table, replacing(self.pack, "wb") as pack:
            for clip, frames in cuts:
                table.write(json.dumps(replace(clip, offset=pack.tell()).row()) + "\n")
                pack.writelines(frames)
                count += 1
        return count

    def write_table(self, clips: Iterable[Clip]) -> None:
        """For a stage that keeps some of the folder's clips, in a `table` of its own."""
        write_jsonl(self.table, (clip.row() for clip in clips))
