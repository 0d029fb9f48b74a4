"""Whether a file still holds what it held, at the cost of a stat where nothing has touched it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from referee_lab.files import digest, file_sha256, stat_signature
from referee_lab.store import known_sha256, remembered_sha256

_LARGE = 64_000_000
# Footage past this is hashed by the job that cuts it, if any does.
_FILES_HASHED, _BYTES_HASHED = 2000, 256_000_000


class Stamp(NamedTuple):
    signature: list[int]
    sha256: str | None


def stamp_inputs(paths: Iterable[Path]) -> dict[str, Stamp]:
    stamps, size = {}, 0
    for place, (signature, path) in enumerate(sorted((stat_signature(path), str(path)) for path in paths)):
        size += sum(signature[:1])
        worth_it = place < _FILES_HASHED and size < _BYTES_HASHED and Path(path).is_file()
        stamps[path] = Stamp(list(signature), file_sha256(Path(path)) if worth_it else None)
    return stamps


def stamp_output(path: Path, sha256: str | None = None) -> Stamp:
    return Stamp(list(stat_signature(path)), sha256 or file_sha256(path))


def listing(folder: Path) -> str:
    """Changes when a file comes or goes."""
    walked = ((os.path.relpath(parent, folder), sorted(names)) for parent, _, names in os.walk(folder))
    return digest(sorted(entry for entry in walked if entry[1]))


class Inspector:
    """Compares files with their stamps. Unless it may `remember` hashes in the cache, it only reads."""

    def __init__(self, cache: Path, remember: bool) -> None:
        self._cache, self._remember = cache, remember
        self._hashes: dict[tuple[int, ...], str] = {}
        self.has_hashes_to_remember = False

    def holds(self, path: str | Path, stamp: Stamp) -> bool:
        now = stat_signature(path)
        if list(now) == stamp.signature:
            return True
        if not now or [now[0]] != stamp.signature[:1]:
            return False
        before = stamp.sha256 or known_sha256(stamp.signature, self._cache)
        if before and now not in self._hashes:
            self._hashes[now] = self._hash(Path(path), now, costly=now[0] > _LARGE or not stamp.sha256)
        return bool(before) and before == self._hashes[now]

    def _hash(self, path: Path, signature: tuple[int, ...], costly: bool) -> str:
        if costly and self._remember:
            return remembered_sha256(path, self._cache)
        if costly and (known := known_sha256(signature, self._cache)):
            return known
        self.has_hashes_to_remember |= costly
        return file_sha256(path)
