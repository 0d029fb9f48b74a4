"""The cache's storage: a checksummed file per entry, renamed into place.

It takes no locks, so jobs and studies can share it.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from referee_lab.storage.files import digest, file_sha256, replacing, sha256, stat_signature

CACHE_FORMAT = 1


class Store:
    def __init__(self, cache: Path, shelf: str) -> None:
        self.folder = cache / f"v{CACHE_FORMAT}" / shelf

    def path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key}"

    def get(self, key: str) -> bytes | None:
        """Return an entry, or None if it is missing or damaged."""
        try:
            entry = self.path(key).read_bytes()
        except OSError:
            return None
        checksum, _, payload = entry.partition(b"\n")
        return payload if checksum == _checksum(key, payload) else None

    def put(self, key: str, payload: bytes) -> None:
        with replacing(self.path(key), "wb") as file:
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


def known_sha256(signature: Sequence[int], cache: Path) -> str | None:
    """Return what `remembered_sha256` found while a file had this signature."""
    known: str | None = Store(cache, "hashes").get_json(digest(signature))
    return known


def remembered_sha256(path: Path, cache: Path) -> str:
    """Hash a large file once for as long as it is untouched."""
    signature = stat_signature(path)
    known = known_sha256(signature, cache)
    return known or str(Store(cache, "hashes").keep_first(digest(signature), file_sha256(path)))
