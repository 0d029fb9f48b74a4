"""The cache's shelves. They take no locks, so jobs and studies can share them. A damaged entry is a miss."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from referee_lab.storage.files import digest, file_sha256, replacing, sha256, stat_signature
from referee_lab.storage.packed import PackedFolder


class Store:
    """A shelf for a few facts that may change: a checksummed file for each, renamed into place.

    In format 1 of the cache, every shelf was of this kind.
    """

    def __init__(self, cache: Path, shelf: str) -> None:
        self.folder = cache / "v1" / shelf

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key}"

    def get(self, key: str) -> bytes | None:
        """Return an entry, or None if it is missing or damaged."""
        try:
            entry = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, _, payload = entry.partition(b"\n")
        return payload if checksum == _checksum(key, payload) else None

    def put(self, key: str, payload: bytes) -> None:
        with replacing(self._path(key), "wb") as file:
            file.write(_checksum(key, payload) + b"\n" + payload)

    def get_json(self, key: str) -> Any:
        payload = self.get(key)
        return None if payload is None else json.loads(payload)

    def put_json(self, key: str, value: object) -> None:
        self.put(key, json.dumps(value).encode())

    def keep_first(self, key: str, value: object) -> Any:
        """Store `value` unless the key has one, and return what the key then holds."""
        if (earlier := self.get_json(key)) is not None:
            return earlier
        self.put_json(key, value)
        return value

    def is_empty(self) -> bool:
        return next(self.folder.glob("*/[0-9a-f]*"), None) is None


def _checksum(key: str, payload: bytes) -> bytes:
    return sha256(key.encode() + payload).encode()


class PackedStore:
    """A shelf for entries that never change and may number millions, such as replies.

    Keep one for as long as you write: each starts a file of its own. It also serves the entries that the
    shelf had in format 1.
    """

    def __init__(self, cache: Path, shelf: str) -> None:
        self.folder = cache / "v2" / shelf
        self._packed, self._format_1 = PackedFolder(self.folder), Store(cache, shelf)
        self._has_format_1 = self._format_1.folder.is_dir()

    def versions(self, key: str) -> list[bytes]:
        """Return every sound entry that was put under the key, oldest first."""
        earlier = self._format_1.get(key) if self._has_format_1 else None
        return [*([] if earlier is None else [earlier]), *self._packed.payloads(key)]

    def get(self, key: str) -> bytes | None:
        """Return the key's first sound entry, if it has one."""
        return next(iter(self.versions(key)), None)

    def put(self, key: str, payload: bytes) -> None:
        self._packed.append(key, payload)

    def is_empty(self) -> bool:
        return self._packed.is_empty() and self._format_1.is_empty()


@functools.cache
def _hashes(cache: Path) -> PackedStore:
    return PackedStore(cache, "hashes")


def known_sha256(signature: Sequence[int], cache: Path) -> str | None:
    """Return what `remembered_sha256` found while a file had this signature."""
    known = _hashes(cache.absolute()).get(digest(signature))
    return None if known is None else str(json.loads(known))


def remembered_sha256(path: Path, cache: Path) -> str:
    """Hash a large file once for as long as it is untouched."""
    signature = stat_signature(path)
    if (known := known_sha256(signature, cache)) is None:
        known = file_sha256(path)
        _hashes(cache.absolute()).put(digest(signature), json.dumps(known).encode())
    return known
