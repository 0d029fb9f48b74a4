"""Whether a file still holds what it held, at the cost of a stat where nothing has touched it."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from referee_lab.storage.cache import known_sha256, remembered_sha256
from referee_lab.storage.files import digest, file_sha256, stat_signature

_LARGE = 64_000_000
_TICK_NS = 2 * 10**9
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


class Listed(NamedTuple):
    signature: list[int]
    files: str | None
    """A hash of their names, if it has any."""
    folders: list[str]


Listing = dict[str, Listed]


def _listed(folder: str, before: Listed | None) -> Listed:
    signature = list(stat_signature(folder))
    if before and signature and signature == before.signature:
        return before
    # A change within the same tick of the file system's clock would leave the signature as it is.
    settled = signature and signature[2] < time.time_ns() - _TICK_NS
    _, folders, files = next(os.walk(folder), (folder, [], []))
    inside = [name for name in folders if not Path(folder, name).is_symlink()]
    return Listed(signature if settled else [], digest(sorted(files)) if files else None, inside)


def listing(root: Path, before: Listing | None = None) -> Listing:
    """Every folder under `root`. Those that nothing has touched since `before` are not read again."""
    found, waiting = Listing(), ["."]
    while waiting:
        name = waiting.pop()
        found[name] = _listed(f"{root}/{name}", before.get(name) if before else None)
        waiting += [f"{name}/{inner}" for inner in found[name].folders]
    return found


def holds_the_same_files(root: Path, before: Listing) -> bool:
    then, now = (
        {n: one.files for n, one in each.items() if one.files} for each in (before, listing(root, before))
    )
    return then == now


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

    def renewed(self, path: Path, stamp: Stamp) -> Stamp:
        """With today's signature, if the file was touched and has been found to hold the same."""
        now = stat_signature(path)
        return (
            Stamp(list(now), stamp.sha256)
            if stamp.sha256 and self._hashes.get(now) == stamp.sha256
            else stamp
        )

    def _hash(self, path: Path, signature: tuple[int, ...], costly: bool) -> str:
        if costly and self._remember:
            return remembered_sha256(path, self._cache)
        if costly and (known := known_sha256(signature, self._cache)):
            return known
        self.has_hashes_to_remember |= costly
        return file_sha256(path)
