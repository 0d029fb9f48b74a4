"""A dataset's files behind one interface, whether they lie in a folder or on the Hub."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol

from referee_lab.config import Dataset, is_hub_id, local_folder
from referee_lab.errors import UserError
from referee_lab.storage.cache import remembered_sha256
from referee_lab.storage.files import files_under


class Source(Protocol):
    name: str
    cache: Path
    commit: str | None

    @property
    def root(self) -> Path | None:
        """The folder of a local dataset."""

    def exists(self, path: str) -> bool: ...
    def list(self, folder: str) -> list[str]: ...
    def open(self, path: str) -> BinaryIO: ...
    def content_hash(self, path: str) -> str: ...

    def on_disk(self, path: str) -> Path | None:
        """The whole file, or None where it is read by ranges."""

    def download(self, paths: Sequence[str]) -> None:
        """Have these files on disk."""

    def expect_reads(self, episodes: int) -> None:
        """Make sure of the room for reading that many episodes by ranges."""


class LocalSource:
    commit: str | None = None

    def __init__(self, root: Path, cache_folder: Path) -> None:
        self.root, self.cache = root, cache_folder
        self.name = root.resolve().name
        self._hash = cache(lambda path: remembered_sha256(root / path, cache_folder))

    def exists(self, path: str) -> bool:
        return (self.root / path).is_file()

    def list(self, folder: str) -> list[str]:
        return [f"{folder}/{name}".lstrip("/") for name in files_under(self.root / folder)]

    def open(self, path: str) -> BinaryIO:
        return (self.root / path).open("rb")

    def content_hash(self, path: str) -> str:
        return self._hash(path)

    def on_disk(self, path: str) -> Path | None:
        return self.root / path

    def download(self, paths: Sequence[str]) -> None:
        pass

    def expect_reads(self, episodes: int) -> None:
        pass


def open_source(dataset: Dataset, cache_folder: Path) -> Source:
    if folder := local_folder(dataset.source):
        return LocalSource(folder, cache_folder)
    if not is_hub_id(dataset.source):
        raise UserError(
            f"dataset.source: {dataset.source} is neither a folder nor a Hub id such as owner/name. "
            f"Check the path, which starts at {Path.cwd()}."
        )
    from referee_lab.footage.datasets.hub import HubSource

    return HubSource(dataset.source, dataset.revision, cache_folder)
