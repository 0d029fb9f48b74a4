"""A clip, and the folder in which stages hand clips and their keyframes to each other."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from referee_lab.files import Row, read_json, read_jsonl, replacing


@dataclass(slots=True)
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
    offset: int = 0
    """Where its keyframes start in the folder's pack."""

    def row(self) -> Row:
        return {name: getattr(self, name) for name in _FIELDS}

    def split(self, packed: bytes) -> list[bytes]:
        frames, start = [], 0
        for size in self.sizes:
            frames.append(packed[start : start + size])
            start += size
        return frames


_FIELDS = [field.name for field in fields(Clip)]
Cut = tuple[Clip, list[bytes]]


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
    def summary(self) -> Row:
        return dict(read_json(self.summary_file))

    @cached_property
    def _packed(self) -> BinaryIO:
        return self.pack.open("rb", buffering=0)

    def frames(self, clip: Clip) -> list[bytes]:
        return clip.split(os.pread(self._packed.fileno(), sum(clip.sizes), clip.offset))

    def write(self, cuts: Iterable[Cut]) -> int:
        count = 0
        with replacing(self.table) as table, replacing(self.pack, "wb") as pack:
            for clip, frames in cuts:
                clip.offset = pack.tell()
                pack.writelines(frames)
                table.write(json.dumps(clip.row()) + "\n")
                count += 1
        return count
