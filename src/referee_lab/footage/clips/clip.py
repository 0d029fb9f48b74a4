"""Defines a clip, and the folder in which jobs hand clips and their keyframes to each other."""

import json
import os
import shutil
import struct
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from referee_lab.footage.clips.packs import NAME_BYTES, Packed, PackWriter
from referee_lab.storage.files import read_json, read_jsonl, replacing, write_json, write_jsonl

_PLACE = struct.Struct(f"<{NAME_BYTES}sQ")


@dataclass(frozen=True, slots=True)
class Clip:
    """Describes a span of one camera's video, and the keyframes that stand for it."""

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
    first_frame: int = 0
    last_frame: int = 0
    """The first and last of all its frames. Like `frame_indices`, they count from the episode's first."""
    lead_in: float = 0.0
    """How long its video plays before the first frame. `start` and `end` include that time."""
    offset: int = 0
    """Where the folder's index says in which pack its keyframes lie."""

    def row(self) -> dict[str, Any]:
        """Return the clip as a row of its table."""
        return {name: getattr(self, name) for name in _FIELDS}


_FIELDS = [column.name for column in fields(Clip)]
Cut = tuple[Clip, list[bytes]]


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Describes footage that gave no clip. With no start and end, it is the whole episode."""

    episode: int | str
    reason: str
    start: float | None = None
    end: float | None = None
    seconds: float | None = None
    """None where the footage is too damaged to tell."""


@dataclass(frozen=True)
class Summary:
    """Says where a folder's clips came from, and what was left out."""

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
    """Stores clips and their keyframes. Its packs are hard links to the cache's, and outlive them."""

    def __init__(self, folder: Path, table: Path | None = None) -> None:
        self.table = table or folder / "clips.jsonl"
        self.summary_file = folder / "footage.json"
        self._packs, self._index_file = folder / "packs", folder / "frames.index"

    def __iter__(self) -> Iterator[Clip]:
        return (Clip(**row) for row in read_jsonl(self.table))

    def __len__(self) -> int:
        with self.table.open("rb") as file:
            return sum(1 for _ in file)

    @property
    def summary(self) -> Summary:
        return Summary.read(self.summary_file)

    @cached_property
    def _index(self) -> BinaryIO:
        return self._index_file.open("rb", buffering=0)

    def frames(self, clip: Clip) -> list[bytes]:
        """Read a clip's keyframes, as JPEG."""
        name, offset = _PLACE.unpack(os.pread(self._index.fileno(), _PLACE.size, clip.offset))
        return Packed.read(self._packs / name.hex(), offset, clip.sizes)

    def write(self, cuts: Iterable[Cut]) -> int:
        """Replace the folder's clips, and return how many it now has."""
        own, used, count = PackWriter(self._packs), set[Path](), 0
        with replacing(self.table) as table, replacing(self._index_file, "wb") as index:
            for clip, frames in cuts:
                packed = frames if isinstance(frames, Packed) else own.append(frames)
                used.add(packed.pack)
                table.write(json.dumps(clip.row() | {"offset": count * _PLACE.size}) + "\n")
                index.write(_PLACE.pack(bytes.fromhex(packed.pack.name), packed.offset))
                count += 1
            self._hold(used)
        return count

    def _hold(self, packs: set[Path]) -> None:
        self._packs.mkdir(exist_ok=True)
        for earlier in set(self._packs.iterdir()) - packs:
            earlier.unlink()
        for pack in packs - set(self._packs.iterdir()):
            try:
                (self._packs / pack.name).hardlink_to(pack)
            except OSError:  # The cache is on another file system.
                shutil.copyfile(pack, self._packs / pack.name)

    def write_table(self, clips: Iterable[Clip]) -> None:
        """Write the table alone, for a job that keeps some of the folder's clips in a `table` of its own."""
        write_jsonl(self.table, (clip.row() for clip in clips))
