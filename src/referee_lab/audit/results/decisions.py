"""decisions.csv: each clip's final answer to each check, and who gave it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.items import Items
from referee_lab.audit.method.attempt import NO_ANSWER
from referee_lab.audit.state import CheckState
from referee_lab.config import Check
from referee_lab.storage.files import read_csv

_DECIDERS = ("referee", "judge", "escalation", "open")


class AuditDecision(NamedTuple):
    id: str
    episode: int | str
    camera: str
    start: float
    end: float
    check: str
    answer: str | None
    score: float | None
    decided_by: str
    final_answer: str | None


@dataclass(frozen=True)
class Decided:
    """One check's decisions, as arrays."""

    state: CheckState
    items: Items
    escalations: NDArray[np.intp]

    @property
    def _ways(self) -> list[NDArray[np.bool_]]:
        return [self.state.standing.accepted, self.state.tally.verdicts >= 0, self.escalations >= 0]

    @property
    def final(self) -> NDArray[np.intp]:
        answers = [self.state.attempt.answers, self.state.tally.verdicts, self.escalations]
        return np.select(self._ways, answers, NO_ANSWER)

    def rows(self) -> Iterator[AuditDecision]:
        items, attempt, check = self.items, self.state.attempt, self.state.check
        words = [*check.answers, None]
        columns = (attempt.answers, attempt.scores, np.select(self._ways, [0, 1, 2], 3), self.final)
        for i, (answer, score, way, final) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
            place = items.ids[i], items.episodes[i], items.cameras[i], items.starts[i], items.ends[i]
            doubt = None if answer == NO_ANSWER else score
            yield AuditDecision(*place, check.name, words[answer], doubt, _DECIDERS[way], words[final])


def episode_in(cell: str) -> int | str:
    """A LeRobot episode is a number. A video's name has a suffix, and so never is."""
    return int(cell) if cell.isdecimal() else cell


def read_decisions(path: Path) -> Iterator[AuditDecision]:
    for row in read_csv(path):
        yield AuditDecision(
            row["id"],
            episode_in(row["episode"]),
            row["camera"],
            float(row["start"]),
            float(row["end"]),
            row["check"],
            row["answer"] or None,
            float(row["score"]) if row["score"] else None,
            row["decided_by"],
            row["final_answer"] or None,
        )


@dataclass(frozen=True, slots=True)
class FailedSpan:
    """A stretch of an episode in which a check's final answers do not pass."""

    episode: int | str
    check: str
    start: float
    end: float


def failures(decisions: Iterable[AuditDecision], checks: Sequence[Check]) -> list[FailedSpan]:
    fine = {check.name: {None, *(check.passing or [])} for check in checks}
    found: list[FailedSpan] = []
    unbroken = None
    for row in decisions:
        if row.final_answer in fine[row.check]:
            unbroken = None
        elif unbroken == (row.episode, row.check) and row.start - found[-1].end < (row.end - row.start) / 2:
            found[-1] = replace(found[-1], end=row.end)
        else:
            found.append(FailedSpan(row.episode, row.check, row.start, row.end))
            unbroken = row.episode, row.check
    return found
