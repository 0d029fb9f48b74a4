"""Telling whether files still hold what they held, at the cost of a stat where nothing has touched them."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from referee_lab.storage.cache import known_sha256
from referee_lab.storage.files import digest, file_sha256, read_json, stat_signature, write_text

# Footage past these limits is hashed by the job that cuts it, and not while a run is planned.
_MOST_FILES_HASHED = 2000
_MOST_BYTES_HASHED = 256_000_000
_CLOCK_TICK_NS = 2 * 10**9


class _Seen(NamedTuple):
    signature: list[int]
    sha256: str | None
    fingerprint: str


class FileHashes:
    """Hashes of files, remembered by their stat signatures. Only `save` writes, and losing that is safe."""

    def __init__(self, memo: Path, cache: Path) -> None:
        self._memo, self._cache = memo, cache
        self._changed = False

    @cached_property
    def _seen(self) -> dict[str, _Seen]:
        with suppress(OSError, ValueError, TypeError):
            return {name: _Seen(*seen) for name, seen in read_json(self._memo).items()}
        return {}

    def sha256(self, path: str | Path) -> str | None:
        """Return the file's hash, or None if there is no such file."""
        name = os.path.normpath(path)
        signature, seen = list(stat_signature(name)), self._seen.get(name)
        if seen and seen.signature == signature and seen.sha256:
            return seen.sha256
        if not Path(name).is_file():
            return None
        content = file_sha256(Path(name))
        self._remember(name, _Seen(signature, content, content))
        return content

    def fingerprint(self, paths: Iterable[Path]) -> str:
        """Return a hash that changes with the names or the content of a user's files, whatever their date."""
        fingerprints, size = {}, 0
        smallest_first = sorted((list(stat_signature(path)), str(path)) for path in set(paths))
        for count, (signature, name) in enumerate(smallest_first):
            size += sum(signature[:1])
            if count < _MOST_FILES_HASHED and size < _MOST_BYTES_HASHED:
                fingerprints[name] = self.sha256(name)
            else:
                fingerprints[name] = self._without_reading(name, signature)
        return digest(fingerprints)[:16]

    def _without_reading(self, name: str, signature: list[int]) -> str:
        """Fingerprint a file by its signature. It is read only to learn whether a touch has changed it."""
        seen = self._seen.get(name)
        if seen and seen.signature == signature:
            return seen.fingerprint
        now = _Seen(signature, None, digest(signature))
        if seen and seen.signature[:1] == signature[:1]:
            before = seen.sha256 or known_sha256(seen.signature, self._cache)
            if before and before == file_sha256(Path(name)):
                now = _Seen(signature, before, seen.fingerprint)
        self._remember(name, now)
        return now.fingerprint

    def _remember(self, name: str, seen: _Seen) -> None:
        self._seen[name] = seen
        self._changed = True

    def save(self) -> None:
        if self._changed:
            write_text(self._memo, json.dumps(self._seen))


class ListedFolder(NamedTuple):
    signature: list[int]
    files: str | None
    """A hash of their names, if it has any."""
    folders: list[str]


Listing = dict[str, ListedFolder]


def _list_folder(folder: str, before: ListedFolder | None) -> ListedFolder:
    signature = list(stat_signature(folder))
    if before and signature and signature == before.signature:
        return before
    # A change within the same tick of the file system's clock would leave the signature as it is.
    settled = signature and signature[2] < time.time_ns() - _CLOCK_TICK_NS
    _, folders, files = next(os.walk(folder), (folder, [], []))
    inside = [name for name in folders if not Path(folder, name).is_symlink()]
    return ListedFolder(signature if settled else [], digest(sorted(files)) if files else None, inside)


def listing(root: Path, before: Listing | None = None) -> Listing:
    """List every folder under `root`. Those that nothing has touched since `before` are not read again."""
    found, waiting = Listing(), ["."]
    while waiting:
        name = waiting.pop()
        found[name] = _list_folder(f"{root}/{name}", before.get(name) if before else None)
        waiting += [f"{name}/{inner}" for inner in found[name].folders]
    return found


def holds_the_same_files(root: Path, before: Listing) -> bool:
    """Return whether no file has come or gone under `root` since it was listed."""

    def names(folders: Listing) -> dict[str, str]:
        return {name: folder.files for name, folder in folders.items() if folder.files}

    return names(before) == names(listing(root, before))
