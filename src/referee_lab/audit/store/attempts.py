"""An attempt as it is stored: written once, before its draw, and never changed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, ValidationError

from referee_lab.audit.method.attempt import NO_ANSWER, Promises
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import sync_folder
from referee_lab.audit.store.records import Annotator, Record
from referee_lab.audit.store.upgrades import attempt_in_format_2
from referee_lab.config import Audit, Check
from referee_lab.errors import UserError
from referee_lab.storage.files import replacing


def risk_of_each_promise(settings: Audit) -> float:
    """Split the risk evenly among the questions and `max_bad_episodes`, so all hold together (Bonferroni)."""
    return (1 - settings.confidence) / (len(settings.questions) + (settings.max_bad_episodes is not None))


def promises_of(check: Check, settings: Audit) -> Promises:
    """Return a question's promises, at its share of the audit's risk."""
    confidence = round(1 - risk_of_each_promise(settings), 12)
    return Promises.for_check(check.max_error or settings.max_error, check.max_missed, confidence)


def passing_of(check: Check) -> NDArray[np.bool_]:
    """Flag which of a question's answers pass."""
    return np.isin(check.answers, check.passing or [])


def public_settings(settings: Audit) -> Audit:
    """Reduce the settings' files to their names, since an audit is handed to others, and moved."""
    files = {
        key: value.model_copy(update={"file": Path(value.file.name)})
        for key in ("judge", "group_by")
        if hasattr(value := getattr(settings, key), "file")
    }
    return settings.model_copy(update=files)


@dataclass(frozen=True)
class Scored:
    """One check's answers and scores."""

    contents: Sequence[str]
    answers: NDArray[np.intp]
    scores: NDArray[np.float64]
    referee: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The arrays of a learned referee."""

    @classmethod
    def blank(cls, contents: Sequence[str]) -> "Scored":
        """Stand in for a referee that is still being learned. No clip can be accepted on this."""
        return cls(contents, np.full(len(contents), NO_ANSWER, np.intp), np.ones(len(contents)))


class AttemptRecord(Record):
    """The content of attempts/N.json: what an attempt was opened for, and its seed."""

    format: int
    number: int
    at: str
    why: str
    recipe: dict[str, str]
    """Digests of what it was opened for. A change to one of them opens the next attempt."""
    settings: Audit
    judge: Annotator
    referee: Annotator | None
    encoder: dict[str, JsonValue] | None
    clips: dict[str, int]
    ledger_lines: int
    """The answers before it. They certify nothing."""
    seed: int
    """The one in `settings` if the user chose one, and else a random one."""
    seed_mixed_with: list[int | str]
    """The audit's name and the attempt's number, so that a chosen seed gives no draw twice."""
    queue_seed: str

    @property
    def draw_key(self) -> list[int | str]:
        return [self.seed, *self.seed_mixed_with]


def read_attempts(folder: AuditFolder) -> list[AttemptRecord]:
    """Read every attempt's record, in today's keys."""
    records = []
    for path in folder.attempts():
        stored = folder.read_record(path)
        try:
            records.append(AttemptRecord(**attempt_in_format_2(stored)))
        except (ValidationError, KeyError, TypeError):
            raise UserError(f"{path} is damaged. Restore it: the audit's draw follows from it.") from None
    return records


def read_scored(folder: AuditFolder, record: AttemptRecord) -> dict[str, Scored]:
    """Read each question's frozen answers and scores."""
    with np.load(folder.attempt(record.number).with_suffix(".npz")) as stored:
        return {
            check.name: Scored(
                stored[f"{check.name}.contents"].astype(str).tolist(),
                stored[f"{check.name}.answers"],
                stored[f"{check.name}.scores"],
            )
            for check in record.settings.questions
        }


def write_attempt(folder: AuditFolder, record: AttemptRecord, scored: Mapping[str, Scored]) -> None:
    """Store an attempt's frozen scores and its record, so that both survive a crash."""
    arrays: dict[str, Any] = {}
    for name, check in scored.items():
        own = {"contents": np.array(check.contents, "S"), "answers": check.answers, "scores": check.scores}
        learned = {f"referee.{key}": value for key, value in check.referee.items()}
        arrays |= {f"{name}.{key}": value for key, value in (own | learned).items()}
    path = folder.attempt(record.number)
    # The record comes last: an attempt exists once it does.
    with _durably(path.with_suffix(".npz")) as file:
        np.savez(file, **arrays)
    with _durably(path) as file:
        file.write(record.model_dump_json(indent=2).encode() + b"\n")


@contextmanager
def _durably(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path, "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
