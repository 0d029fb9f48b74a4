"""Reads a dataset on the Hub, by byte ranges or as whole files. Both are cached by content."""

import itertools
import logging
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from filelock import FileLock

from referee_lab.errors import UserError
from referee_lab.footage.datasets.range_file import RangeFile
from referee_lab.messages.progress import progress
from referee_lab.storage.cache import PackedStore, Store, remembered_sha256
from referee_lab.storage.files import digest, file_sha256, require_disk
from referee_lab.storage.hub import call_hub, resolve_commit

log = logging.getLogger(__name__)
VIDEO_BLOCK = 512 * 1024
TABLE_BLOCK = 64 * 1024
DOWNLOAD_STEP = 16 * 1024 * 1024
# The Hub allows an anonymous user 3,000 file requests in five minutes, which touch six of our minutes.
REQUESTS_PER_MINUTE = 480
# A shard's index and one episode, in blocks of half a megabyte.
_RANGE_BYTES_PER_EPISODE = 3_000_000


class RemoteFile(NamedTuple):
    """Holds what the Hub says of a file."""

    path: str
    size: int
    etag: str


class HubSource:
    """Reads one commit of a Hub repository, within the Hub's rate limit."""

    root = None

    def __init__(self, repo: str, revision: str | None, cache: Path) -> None:
        self.name = repo
        self.commit: str | None = resolve_commit(cache, "dataset", repo, revision)
        self.cache = cache
        self._facts = Store(cache, "hub-files")
        self._blocks = PackedStore(cache, "blocks")
        self._downloads = Store(cache, "downloads").folder
        self._verified: set[Path] = set()

    @cached_property
    def _file_system(self) -> Any:
        from huggingface_hub import HfFileSystem

        return HfFileSystem()

    def describe(self, path: str) -> RemoteFile:
        """Ask the Hub for a file's size and hash, once for each cache."""
        key = digest(self.name, self.commit, "file", path)
        if (known := self._facts.get_json(key)) is None:
            from huggingface_hub import get_hf_file_metadata, hf_hub_url

            url = hf_hub_url(self.name, path, repo_type="dataset", revision=self.commit)
            self._take_turn()
            try:
                found = call_hub(self.name, lambda: get_hf_file_metadata(url, timeout=30))
                known = [found.size, found.etag]
            except FileNotFoundError:
                known = []
            self._facts.put_json(key, known)
        if not known:
            raise FileNotFoundError(path)
        return RemoteFile(path, *known)

    def exists(self, path: str) -> bool:
        try:
            self.describe(path)
        except FileNotFoundError:
            return False
        return True

    def list(self, folder: str) -> list[str]:
        key = digest(self.name, self.commit, "folder", folder)
        if (known := self._facts.get_json(key)) is None:
            from huggingface_hub import HfApi

            def walk() -> list[str]:
                tree = HfApi().list_repo_tree(
                    self.name, folder or None, recursive=True, revision=self.commit, repo_type="dataset"
                )
                return sorted(entry.path for entry in tree if hasattr(entry, "size"))

            known = self._facts.keep_first(key, call_hub(self.name, walk))
        return [str(path) for path in known]

    def content_hash(self, path: str) -> str:
        """Return SHA-256 for the large files, which are in LFS, and git's hash for the others."""
        return self.describe(path).etag

    def open(self, path: str) -> BinaryIO:
        file = self.describe(path)
        return RangeFile(file.size, lambda start, stop: self.read(file, start, stop))  # type: ignore[return-value]

    def on_disk(self, path: str) -> Path | None:
        file = self.describe(path)
        whole = self._whole(file)
        if whole not in self._verified:
            if not whole.is_file() or whole.stat().st_size != file.size:
                return None
            if len(file.etag) == 64 and remembered_sha256(whole, self.cache) != file.etag:
                return None
            self._verified.add(whole)
        return whole

    def expect_reads(self, episodes: int) -> None:
        size = episodes * _RANGE_BYTES_PER_EPISODE
        log.info("Reading byte ranges: about %.0f MB to download, less what is cached.", size / 1e6)
        require_disk(self.cache, size)

    def download(self, paths: Sequence[str]) -> None:
        """Fetch whole files. The Hub client's own download starts again after an interruption."""
        files = [self.describe(path) for path in paths if self.exists(path) and not self.on_disk(path)]
        total = sum(file.size for file in files)
        log.info("%s: %.1f MB to download, in %d files.", self.name, total / 1e6, len(files))
        require_disk(self._downloads, total)
        with progress("download", total, "B") as bar:
            for file in files:
                with FileLock(f"{self._whole(file)}.lock"):
                    if not self.on_disk(file.path):
                        self._resume(file, bar)

    def _resume(self, file: RemoteFile, bar: Any) -> None:
        partial = self._whole(file).with_suffix(".partial")
        with partial.open("ab") as out:
            bar.update(out.tell())
            while out.tell() < file.size:
                stop = min(out.tell() + DOWNLOAD_STEP, file.size)
                bar.update(out.write(self._fetch(file, out.tell(), stop)))
                out.flush()
        if len(file.etag) == 64 and file_sha256(partial) != file.etag:
            partial.unlink()
            raise UserError(f"{self.name}: {file.path} arrived damaged. Run the same command again.")
        partial.replace(self._whole(file))

    def _whole(self, file: RemoteFile) -> Path:
        return self._downloads / (digest(file.etag) + Path(file.path).suffix)

    def read(self, file: RemoteFile, start: int, stop: int) -> bytes:
        """Read a byte range through cached blocks, fetching each run of missing ones in one request."""
        size = VIDEO_BLOCK if not file.path.endswith(".parquet") else TABLE_BLOCK
        numbers = range(start // size, (stop - 1) // size + 1)
        keys = {number: digest(file.etag, size, number) for number in numbers}
        blocks = {number: self._blocks.get(key) or b"" for number, key in keys.items()}
        for cached, group in itertools.groupby(numbers, lambda number: bool(blocks[number])):
            run = list(group)
            if not cached:
                data = self._fetch(file, run[0] * size, min((run[-1] + 1) * size, file.size))
                for place, number in enumerate(run):
                    blocks[number] = data[place * size : (place + 1) * size]
                    self._blocks.put(keys[number], blocks[number])
        skip = start - numbers[0] * size
        return b"".join(blocks.values())[skip : skip + stop - start]

    def _fetch(self, file: RemoteFile, start: int, stop: int) -> bytes:
        def request() -> bytes:
            address = f"datasets/{self.name}@{self.commit}/{file.path}"
            with self._file_system.open(address, "rb", size=file.size, cache_type="none") as remote:
                remote.seek(start)
                return bytes(remote.read(stop - start))

        self._take_turn()
        data = call_hub(self.name, request)
        if len(data) == file.size:  # A mirror may ignore the range.
            data = data[start:stop]
        if len(data) != stop - start:
            raise UserError(f"{self.name}: {file.path} arrived incomplete. Run the same command again.")
        return data

    def _take_turn(self) -> None:
        """Count requests in the cache, so that all the jobs that share it keep to one limit."""
        key = digest("requests")
        self._facts.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._facts.folder / "requests.lock"):
            began, count = self._facts.get_json(key) or (0, 0)
            if count >= REQUESTS_PER_MINUTE:
                time.sleep(min(60, max(0, began + 60 - time.time())))
            if count >= REQUESTS_PER_MINUTE or time.time() >= began + 60:
                began, count = time.time(), 0
            self._facts.put_json(key, (began, count + 1))
