"""Stores keyframes end to end in packs: a million small files would swamp a shared file system."""

import os
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

NAME_BYTES = 8
_PACK_BYTES = 64 * 1024 * 1024


class Packed(list[bytes]):
    """Holds a clip's keyframes, and where they lie."""

    def __init__(self, frames: Iterable[bytes], pack: Path, offset: int) -> None:
        super().__init__(frames)
        self.pack, self.offset = pack, offset

    @classmethod
    def read(cls, pack: Path, offset: int, sizes: Sequence[int]) -> "Packed":
        """Read keyframes of these sizes, which lie end to end from `offset` on."""
        with pack.open("rb", buffering=0) as file:
            data = os.pread(file.fileno(), sum(sizes), offset)
        return cls((data[start:stop] for start, stop in pairwise([0, *accumulate(sizes)])), pack, offset)


class PackWriter:
    """Appends keyframes to packs of its own, so that jobs need no locks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pack: Path | None = None

    def append(self, frames: Sequence[bytes]) -> Packed:
        """Store a clip's keyframes, and return them with where they lie."""
        if self._pack is None:
            self.folder.mkdir(parents=True, exist_ok=True)
        pack = self._pack or self.folder / os.urandom(NAME_BYTES).hex()
        with pack.open("ab") as file:
            offset = file.tell()
            file.writelines(frames)
            self._pack = pack if file.tell() < _PACK_BYTES else None
        return Packed(frames, pack, offset)
