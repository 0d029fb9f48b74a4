"""Every answer that a judge gave, in a file that is only ever appended to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from referee_lab.errors import UserError

WITHDRAWN = ""
"""As an answer, it takes back the judge's earlier ones, and the clip is wanted again."""
PEOPLE, FILE = "people", "file"
"""The identities of the judges that are no model."""
Purpose = Literal["first", "confirm", "watch", "second", "third", "control"]
"""Why a clip was asked. A correction repeats the purpose of its look, with "first" for any first look."""
AFTER_THE_DRAW = ("confirm", "watch")
"""First looks that are in no test of the clips: to confirm a drop, and to watch a kept episode whole."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One answer, bound to a judge, a question and a clip: `judge`, `question` and `content` are its key.

    The fields before `answer` are for the reader. A person is named in `by` by a pseudonym.
    """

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
    purpose: Purpose = "first"


_ENTRY = TypeAdapter(Entry)


def now() -> str:
    """Return the time as the ledger writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def _read(path: Path) -> tuple[list[Entry], int]:
    """Read the entries, and count their bytes. A last line that was cut short was never acknowledged."""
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
    """Flush a folder, since only then does a new file's name survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Ledger:
    """A ledger that is open for appending, in the one process that holds the audit's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries, self._size = _read(path)

    def append(self, entries: Sequence[Entry]) -> None:
        """Write the entries through to the disk. If it raises, none of them is there."""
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
