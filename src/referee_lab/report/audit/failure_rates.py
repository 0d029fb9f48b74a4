"""Counts how often each check fails: overall, by group and by episode."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from referee_lab.audit.results.decisions import AuditDecision
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.store.certificate import Certificate
from referee_lab.config.checks import BROKEN

Outcome = Literal["passing", "failing", "undecided"]
ALL = "all"


class CheckOnCamera(NamedTuple):
    """A check on whole episodes has no camera."""

    check: str
    camera: str = ""


@dataclass
class Rate:
    """Of all the clips or episodes, those that fail and those that have no final answer.

    The judged clips were picked for their doubt, so a share of the decided ones alone would mislead.
    """

    unit: str = "clip"
    total: int = 0
    failing: int = 0
    undecided: int = 0

    @property
    def low(self) -> float:
        return self.failing / self.total

    @property
    def high(self) -> float:
        return (self.failing + self.undecided) / self.total


def episode_checks(certificate: Certificate) -> list[str]:
    """Name the checks that fail whole episodes. `broken` runs wherever the episodes were inspected."""
    subject = certificate.subject
    listed = [check.name for check in subject.settings.measures if check.is_of_episodes]
    return list(dict.fromkeys([BROKEN, *listed])) if subject.inspection.contents else []


def rates_in(certificate: Certificate) -> dict[str, Rate]:
    """Return each check's failures over all its cameras, as far as the certificate alone says."""
    subject, rates = certificate.subject, {}
    for result, check in zip(certificate.checks, subject.settings.questions, strict=True):
        if result.failing is not None:
            rates[result.name] = Rate(check.per, result.clips, result.failing, result.open - result.escalated)
    of_episodes = episode_checks(certificate)
    for measured in (measured for measured in certificate.measured if measured.name not in of_episodes):
        rate = rates.setdefault(measured.name, Rate())
        rate.total, rate.failing = rate.total + measured.clips, rate.failing + measured.failing
    for name in of_episodes:
        failing = {fault.episode for fault in subject.inspection.faults if fault.check == name}
        rates[name] = Rate("episode", len(subject.inspection.contents), len(failing))
    return rates


def clip_outcomes(audit: LoadedAudit) -> Iterator[tuple[AuditDecision, CheckOnCamera, Outcome]]:
    """Yield each decision of a check on clips, with whether its final answer passes."""
    passing, of_episodes = audit.passing_answers, set(episode_checks(audit.certificate))
    for row in (row for row in audit.decision_records() if row.check not in of_episodes):
        outcome: Outcome = "passing" if row.final_answer in passing[row.check] else "failing"
        yield row, CheckOnCamera(row.check, row.camera), "undecided" if row.final_answer is None else outcome


class FailureRates:
    """Each check's failures, from one pass over the decisions and the faults."""

    def __init__(self, audit: LoadedAudit) -> None:
        subject = audit.certificate.subject
        self._groups = subject.groups or {}
        self.rates: dict[CheckOnCamera, dict[str, Rate]] = defaultdict(dict)
        """By check and group, `ALL` among the groups."""
        self.failing: dict[int | str, Counter[CheckOnCamera]] = defaultdict(Counter)
        """Each episode's failing clips, and its faults."""
        self.overruled: list[AuditDecision] = []
        """Where the judge gave another answer than the referee."""
        units = {check.name: check.per for check in subject.settings.questions}
        for row, check, outcome in clip_outcomes(audit):
            self._count(check, row.episode, outcome, units.get(row.check, "clip"))
            if row.decided_by == "judge" and row.answer not in (None, row.final_answer):
                self.overruled.append(row)
        faults = {(fault.check, fault.episode) for fault in subject.inspection.faults}
        for name in episode_checks(audit.certificate):
            for episode in subject.inspection.episodes():
                outcome = "failing" if (name, episode) in faults else "passing"
                self._count(CheckOnCamera(name), episode, outcome, "episode")
        self.checks = list(self.rates)
        self._cameras = Counter(check.check for check in self.checks)

    def _count(self, check: CheckOnCamera, episode: int | str, outcome: Outcome, unit: str) -> None:
        for group in {ALL, self._groups.get(str(episode), ALL)}:
            rate = self.rates[check].setdefault(group, Rate(unit))
            rate.total += 1
            rate.failing += outcome == "failing"
            rate.undecided += outcome == "undecided"
        if outcome == "failing":
            self.failing[episode][check] += 1

    def name(self, check: CheckOnCamera) -> str:
        """Name a check, and its camera too where it has several."""
        if self._cameras[check.check] == 1:
            return check.check
        return f"{check.check} ({check.camera.removeprefix('observation.images.')})"

    @property
    def eventful(self) -> list[CheckOnCamera]:
        """The checks that fail something, or leave something open."""
        return [check for check in self.checks if self.rates[check][ALL].high]

    def find(self, name: str, camera: str | None = None) -> CheckOnCamera | None:
        own = [check for check in self.checks if check.check == name]
        return next((check for check in own if len(own) == 1 or check.camera == camera), None)
