"""Puts a dataset's files behind one interface, whether they lie in a folder or on the Hub."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol

from referee_lab.config import Dataset, is_hub_id, local_folder
from referee_lab.errors import UserError
from referee_lab.storage.cache import remembered_sha256
from referee_lab.storage.files import files_under


class Source(Protocol):
    """Gives a dataset's files by their paths inside it."""

    name: str
    cache: Path
    commit: str | None

    @property
    def root(self) -> Path | None:
        """Return the folder of a local dataset."""

    def exists(self, path: str) -> bool: ...
    def list(self, folder: str) -> list[str]: ...
    def open(self, path: str) -> BinaryIO: ...
    def content_hash(self, path: str) -> str: ...

    def on_disk(self, path: str) -> Path | None:
        """Return the whole file, or None where it is read by ranges."""

    def download(self, paths: Sequence[str]) -> None:
        """Have these files on disk."""

    def expect_reads(self, episodes: int) -> None:
        """Make sure of the room for reading that many episodes by ranges."""


def _as_text(name: str) -> str:
    """Spell each byte of a file's name that is no UTF-8 as \\xNN, so that any table can hold it."""
    return os.fsencode(name).decode(errors="backslashreplace")


class LocalSource:
    """Reads a dataset from a folder."""

    commit: str | None = None

    def __init__(self, root: Path, cache_folder: Path) -> None:
        self.root, self.cache = root, cache_folder
        self.name = _as_text(root.resolve().name)
        self._hash = cache(lambda path: remembered_sha256(self._file(path), cache_folder))

    def _file(self, path: str) -> Path:
        """Find the file behind a name that `_as_text` spelled."""
        if "\\x" not in path or (self.root / path).exists():
            return self.root / path
        raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), path.encode())
        return self.root / os.fsdecode(raw)

    def exists(self, path: str) -> bool:
        return self._file(path).is_file()

    def list(self, folder: str) -> list[str]:
        return [_as_text(f"{folder}/{name}".lstrip("/")) for name in files_under(self.root / folder)]

    def open(self, path: str) -> BinaryIO:
        return self._file(path).open("rb")

    def content_hash(self, path: str) -> str:
        return self._hash(path)

    def on_disk(self, path: str) -> Path | None:
        return self._file(path)

    def download(self, paths: Sequence[str]) -> None:
        pass

    def expect_reads(self, episodes: int) -> None:
        pass


def open_source(dataset: Dataset, cache_folder: Path) -> Source:
    """Open the folder that `dataset.source` names or, if there is none, the Hub repository."""
    if folder := local_folder(dataset.source):
        return LocalSource(folder, cache_folder)
    if not is_hub_id(dataset.source):
        raise UserError(
            f"dataset.source: {dataset.source} is neither a folder nor a Hub id such as owner/name. "
            f"Check the path, which starts at {Path.cwd()}."
        )
    from referee_lab.footage.datasets.hub import HubSource

    return HubSource(dataset.source, dataset.revision, cache_folder)
