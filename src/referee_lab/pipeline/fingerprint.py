"""Tells whether files still hold what they held, at the cost of a stat where nothing has touched them."""

import json
import os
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
            self._changed = False
