"""Counts how often each check fails: overall, by group and by episode."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from referee_lab.audit.results.decisions import AuditDecision
from referee_lab.audit.results.load import LoadedAudit

Verdict = Literal["passing", "failing", "undecided"]
ALL = "all"


class Lane(NamedTuple):
    """One check on one camera."""

    check: str
    camera: str


@dataclass
class Rate:
    failing: int = 0
    decided: int = 0

    @property
    def share(self) -> float | None:
        return self.failing / self.decided if self.decided else None


def verdicts(audit: LoadedAudit) -> Iterator[tuple[AuditDecision, Lane, Verdict]]:
    """Yield each decision with its lane, and with whether its final answer passes."""
    passing = audit.passing_answers
    for row in audit.decision_records():
        verdict: Verdict = "passing" if row.final_answer in passing[row.check] else "failing"
        yield row, Lane(row.check, row.camera), "undecided" if row.final_answer is None else verdict


class FailureRates:
    """Takes one pass over the decisions."""

    def __init__(self, audit: LoadedAudit) -> None:
        groups = audit.certificate.subject.groups or {}
        self.rates: dict[Lane, dict[str, Rate]] = defaultdict(lambda: defaultdict(Rate))
        """By lane and group, `ALL` among the groups."""
        self.failing: dict[int | str, Counter[Lane]] = defaultdict(Counter)
        """Each episode's failing clips."""
        self.overruled: list[AuditDecision] = []
        """Where the judge gave another answer than the referee."""
        for row, lane, verdict in verdicts(audit):
            for group in {ALL, groups.get(str(row.episode), ALL)}:
                rate = self.rates[lane][group]
                rate.decided += verdict != "undecided"
                rate.failing += verdict == "failing"
            if verdict == "failing":
                self.failing[row.episode][lane] += 1
            if row.decided_by == "judge" and row.answer not in (None, row.final_answer):
                self.overruled.append(row)
        self.lanes = list(self.rates)
        self._cameras = Counter(lane.check for lane in self.lanes)

    def name(self, lane: Lane) -> str:
        """Name a lane by its check, and by its camera too where the check has several."""
        if self._cameras[lane.check] == 1:
            return lane.check
        return f"{lane.check} ({lane.camera.removeprefix('observation.images.')})"

    def lane_of(self, check: str, camera: str | None) -> Lane | None:
        own = [lane for lane in self.lanes if lane.check == check]
        return next((lane for lane in own if len(own) == 1 or lane.camera == camera), None)
