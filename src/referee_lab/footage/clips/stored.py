"""Reads a folder's clips from its table as they are wanted: a million would take over a gigabyte."""

import json
import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.storage.files import read_jsonl

_REPEATED = ("episode", "camera", "start", "end", "episode_seconds", "source_file", "source_hash", "task")


class _Table:
    """Keeps the table open, so that a run which replaces the file cannot change a clip under a reader."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("rb")
        weakref.finalize(self, self.file.close)
        self.edges = np.append(0, np.fromiter(map(len, self.file), np.int64).cumsum())

    def clip(self, row: int) -> Clip:
        start, end = self.edges[row : row + 2].tolist()
        return Clip(**json.loads(os.pread(self.file.fileno(), end - start, start)))


@dataclass(frozen=True, eq=False)
class StoredClips(Sequence[Clip]):
    """Gives some rows of a table as clips, by position, slice or array of positions."""

    table: _Table
    rows: NDArray[np.intp]

    @classmethod
    def of(cls, folder: ClipFolder) -> "StoredClips":
        table = _Table(folder.table)
        return cls(table, np.arange(len(table.edges) - 1))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Clip]:
        return map(self.table.clip, self.rows)

    @overload
    def __getitem__(self, place: int) -> Clip: ...
    @overload
    def __getitem__(self, place: slice | NDArray[np.intp]) -> "StoredClips": ...
    def __getitem__(self, place: Any) -> "Clip | StoredClips":
        rows = self.rows[place]
        return StoredClips(self.table, rows) if rows.ndim else self.table.clip(rows)


def in_memory(folder: ClipFolder) -> list[Clip]:
    """Load all the clips, for a short while. They share the values that repeat, which halves their size."""
    met: dict[str, dict[object, object]] = {name: {} for name in _REPEATED}
    rows = read_jsonl(folder.table)
    return [Clip(**row | {name: met[name].setdefault(row[name], row[name]) for name in met}) for row in rows]
