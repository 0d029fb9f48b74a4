"""Which files of the results are ours. No other is ever replaced, removed, sealed or packed."""

import fnmatch
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from referee_lab.errors import UserError
from referee_lab.provenance.formats.v1 import patterns_by_rule
from referee_lab.provenance.seal_record import README, SEAL_FILES, SealRecord
from referee_lab.storage.checksums import SUMS, every_file, read_sums, write_sums_to
from referee_lab.storage.files import file_sha256, sha256
from referee_lab.storage.paths import Paths


class Ownership:
    """Keeps a list for each job, in the form of SHA256SUMS, of the files that it has published."""

    def __init__(self, paths: Paths) -> None:
        self._paths, self._root = paths, paths.results.root

    def _turn(self) -> FileLock:
        """Return the lock that lets one job at a time change the lists."""
        self._paths.work.mkdir(parents=True, exist_ok=True)
        return FileLock(self._paths.work / "written.lock")

    def jobs(self) -> list[str]:
        return sorted(file.name for file in self._paths.written.glob("[a-z]*"))

    def has_written(self, job: str) -> bool:
        return (self._paths.written / job).exists()

    def written(self, job: str) -> dict[str, str]:
        return read_sums(self._paths.written / job) if self.has_written(job) else {}

    def note(self, job: str, hashes: Mapping[str, str]) -> None:
        if hashes:
            write_sums_to(self._paths.written / job, hashes)
        else:
            (self._paths.written / job).unlink(missing_ok=True)

    def recover(self) -> None:
        """Make the lists anew if they are gone, or are about another folder than the one now here."""
        with self._turn():
            self._recover()

    def _recover(self) -> None:
        # Short lists first: one intact file settles it.
        for job in sorted(self.jobs(), key=lambda name: (self._paths.written / name).stat().st_size):
            if any(self._is(name, known) for name, known in self.written(job).items() if name != "README.md"):
                return
        shutil.rmtree(self._paths.written, ignore_errors=True)
        if (record := SealRecord.find(self._root)) and (self._root / SUMS).is_file():
            # The sealed hashes, so that a file edited since then does not pass for its job's work.
            sealed, patterns = read_sums(self._root / SUMS), record.written_by
            names = [name for name in [*sealed, SUMS] if (self._root / name).is_file()]
        else:
            sealed, names, patterns = {}, every_file(self._root), patterns_by_rule(self._paths)
        for job, wanted in patterns.items():
            matches = re.compile("|".join(map(fnmatch.translate, wanted))).match
            own = filter(matches, names)
            self.note(job, {name: sealed.get(name) or file_sha256(self._root / name) for name in own})

    def _is(self, name: str, known: str) -> bool:
        return (self._root / name).is_file() and file_sha256(self._root / name) == known

    def require_free(self, outputs: Iterable[Path]) -> None:
        """Refuse a run that would write these outputs, if a file of the user's is in the way."""
        if names := [
            str(path.relative_to(self._root)) for path in outputs if path.is_relative_to(self._root)
        ]:
            self.recover()
            self.refuse_to_replace([*names, *(SEAL_FILES if SUMS in names else [])])

    def refuse_to_replace(self, names: Iterable[str]) -> None:
        """Raise a UserError if a file of the user's has one of these names."""
        strangers = {name for name in names if os.path.lexists(f"{self._root}/{name}")}
        if "README.md" in strangers and self._is("README.md", sha256(README.encode())):
            strangers.remove("README.md")  # A checkout comes with it.
        for job in self.jobs():
            if strangers:
                strangers.difference_update(self.written(job))
        if strangers:
            raise UserError(
                f"{self._root} holds {', '.join(sorted(strangers)[:5])}, which referee-lab did not write and "
                "will not replace. Move that away, or set `results` to a folder of its own."
            )

    def publish(
        self, job: str, folder: Path, before_changing: Callable[[list[str]], None] = lambda names: None
    ) -> dict[str, str]:
        """Move the folder's files into the results, in place of the job's old ones. Return their hashes.

        Args:
            before_changing: Is called first, with the names of the job's files that will change or go.
        """
        hashes = {name: file_sha256(folder / name) for name in every_file(folder)}
        with self._turn():
            before = self.written(job)
            new = {name for name in hashes if name not in before}
            self.refuse_to_replace(new)
            before_changing([name for name, known in before.items() if hashes.get(name) != known])
            self._replace(job, folder, hashes, {n: known for n, known in before.items() if n not in hashes})
            self._take_over(job, new)
        return hashes

    def withdraw(self, job: str) -> None:
        """Remove the job's files from the results."""
        with self._turn():
            self._replace(job, self._paths.staged(job), {}, self.written(job))

    def _take_over(self, job: str, names: set[str]) -> None:
        """Take these files off other jobs' lists, as where an earlier release had another rule write them."""
        for other in self.jobs() if names else []:
            if other != job and not names.isdisjoint(theirs := self.written(other)):
                self.note(other, {name: known for name, known in theirs.items() if name not in names})

    def _replace(self, job: str, folder: Path, hashes: dict[str, str], gone: dict[str, str]) -> None:
        self.note(job, hashes | gone if gone else hashes)  # First, so that a kill -9 leaves none unclaimed.
        if hashes:
            _move(folder, self._root)
        for name in gone:
            (self._root / name).unlink(missing_ok=True)
        for parent in sorted({p for name in gone for p in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self._root / parent).rmdir()
        if gone:
            self.note(job, hashes)


def _move(source: Path, target: Path) -> None:
    if source.is_dir():
        with suppress(OSError):  # One rename for a whole folder, unless the target has files already.
            source.rename(target)
            return
        target.mkdir(parents=True, exist_ok=True)
        for entry in source.iterdir():
            _move(entry, target / entry.name)
    else:
        shutil.move(source, target)
