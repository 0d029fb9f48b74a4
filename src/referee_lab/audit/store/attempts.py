"""An attempt as it is stored: written once, before its draw, and never changed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from referee_lab.audit.inputs import Annotator, Record
from referee_lab.audit.method.attempt import NO_ANSWER, Promises
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import sync_folder
from referee_lab.config import Audit, Check
from referee_lab.storage.files import replacing


def promises_of(check: Check, settings: Audit) -> Promises:
    """Each check gets an equal part of the chance of failure, so that all hold together."""
    confidence = 1 - (1 - settings.confidence) / len(settings.checks)
    return Promises(check.max_error or settings.max_error, check.max_missed, round(confidence, 12))


def passing_of(check: Check) -> NDArray[np.bool_]:
    return np.isin(check.answers, check.passing or [])


def public_settings(settings: Audit) -> Audit:
    """Files by their names alone: an audit is handed to others, and moved."""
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
        """While a referee is being learned. No clip can be accepted on this."""
        return cls(contents, np.full(len(contents), NO_ANSWER, np.intp), np.ones(len(contents)))


class AttemptRecord(Record):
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
    queue_seed: str


def read_openings(folder: AuditFolder) -> list[AttemptRecord]:
    return [AttemptRecord.model_validate_json(path.read_bytes()) for path in folder.attempts()]


def read_scored(folder: AuditFolder, opening: AttemptRecord) -> dict[str, Scored]:
    with np.load(folder.attempt(opening.number).with_suffix(".npz")) as stored:
        return {
            check.name: Scored(
                stored[f"{check.name}.contents"].astype(str).tolist(),
                stored[f"{check.name}.answers"],
                stored[f"{check.name}.scores"],
            )
            for check in opening.settings.checks
        }


def write_attempt(folder: AuditFolder, opening: AttemptRecord, scored: Mapping[str, Scored]) -> None:
    arrays: dict[str, Any] = {}
    for name, one in scored.items():
        own = {"contents": np.array(one.contents, "S"), "answers": one.answers, "scores": one.scores}
        learned = {f"referee.{key}": value for key, value in one.referee.items()}
        arrays |= {f"{name}.{key}": value for key, value in (own | learned).items()}
    path = folder.attempt(opening.number)
    # The record comes last: an attempt exists once it does.
    with _durably(path.with_suffix(".npz")) as file:
        np.savez(file, **arrays)
    with _durably(path) as file:
        file.write(opening.model_dump_json(indent=2).encode() + b"\n")


@contextmanager
def _durably(path: Path) -> Iterator[IO[bytes]]:
    with replacing(path, "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)
