"""Every answer that a judge gave, in a file that is only ever appended to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from referee_lab.errors import UserError


@dataclass(frozen=True, slots=True)
class Entry:
    """`content`, `question` and `judge` are its key. The fields before `answer` are for the reader."""

    id: str
    episode: int | str
    start: float
    end: float
    check: str
    answer: str
    by: str
    at: str
    content: str
    question: str
    judge: str
    batch: int
    """How many of the ledger's answers a progress or a report had reflected by then."""
    inherited_from: str | None = None
    """The earlier audit that paid for it."""


_ENTRY = TypeAdapter(Entry)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _read(path: Path) -> tuple[list[Entry], int]:
    """The entries, and the bytes that they take. A last line that was cut short was never acknowledged."""
    entries, size = [], 0
    if not path.exists():
        return [], 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                if line.strip():
                    entries.append(_ENTRY.validate_json(line))
            except ValidationError:
                if not line.endswith(b"\n"):
                    break
                raise UserError(
                    f"{path}, line {number} is damaged. Restore the file: it holds the judge's work."
                ) from None
            size += len(line)
    return entries, size


def read_ledger(path: Path) -> list[Entry]:
    return _read(path)[0]


def sync_folder(folder: Path) -> None:
    """A new file's name survives a power cut only once its folder is flushed."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Ledger:
    """For the one process that holds the audit's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries, self._size = _read(path)

    def append(self, entries: Sequence[Entry]) -> None:
        """All of them are on the disk when this returns. If it raises, none is."""
        if not entries:
            return
        data = b"".join(_ENTRY.dump_json(entry) + b"\n" for entry in entries)
        try:
            with self.path.open("a+b") as file:
                file.truncate(self._size)
                if self._size and os.pread(file.fileno(), 1, self._size - 1) != b"\n":
                    data = b"\n" + data
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if self.path.exists():
                os.truncate(self.path, self._size)
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        if not self._size:
            sync_folder(self.path.parent)
        self._size += len(data)
        self.entries += entries
