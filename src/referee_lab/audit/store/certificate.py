"""audit.json: what was audited, and what the judge's answers support."""

from typing import Literal

from pydantic import JsonValue, ValidationError

from referee_lab.audit.inputs import Annotator, Record
from referee_lab.audit.learning.drift import Rig
from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAgreement
from referee_lab.config import Audit
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import LeftOut


class AuditMetadata(Record):
    """What a replay has to take on trust, since only the footage and the config show it."""

    footage: str
    revision: str | None
    attribution: str | None
    settings: Audit
    judge: Annotator
    referee: Annotator | None
    escalate_to: Annotator | None
    encoder: dict[str, JsonValue] | None
    min_share: float
    outside: list[LeftOut]
    without_task: list[int | str]
    groups: dict[str, str] | None
    """Each episode's group."""
    rig: Rig
    rig_changes: list[str]


class CheckResult(Record):
    name: str
    attempt: int
    clips: int
    accepted: int
    judged: int
    open: int
    """Escalated clips among them: those are outside the promise."""
    max_error: float
    max_missed: float | None
    confidence: float
    """The audit's, which holds for all its checks together."""
    error_bound: float
    accepted_error_bound: float | None
    missed_bound: float | None
    cut: float | None
    """The highest score that was accepted."""
    escalated: int
    unreadable: int
    """Clips with no answer from the referee."""
    cannot_tell: int
    drawn: int
    referee_error: float | None
    """Among the drawn clips. Those stand for the pool, but with a budget only for its least doubted part."""
    agreement: JudgeAgreement


class AttemptResult(Record):
    number: int
    at: str
    why: str
    seed: int
    judge: str
    referee: str
    answers: int
    """Those given since it opened."""
    accepted: int
    error_bound: float
    """The largest among its checks."""


class Cost(Record):
    """Each call at its model's `cost`, whether or not the cache had the reply. None where no price is set."""

    referee_calls: int
    judge_answers: int
    inherited_answers: int
    escalation_calls: int
    all_answers: int
    """What judging everything takes."""
    spent: float | None
    judging_everything: float | None

    @property
    def judge_share(self) -> float:
        return self.judge_answers / self.all_answers


class Caution(Record):
    kind: Literal[
        "commonest", "no-scores", "useless-scores", "unreadable", "cannot-tell", "group", "few-answers",
        "people", "rig", "outside", "no-task", "attempts", "budget",
    ]  # fmt: skip
    text: str


class Certificate(Record):
    format: int
    name: str
    status: Literal["done", "waiting"]
    date: str | None
    """When the judge gave its first answer."""
    seed: int
    statement: str
    unsaid: list[str]
    warnings: list[Caution]
    checks: list[CheckResult]
    groups: list[GroupHours]
    attempts: list[AttemptResult]
    cost: Cost
    subject: AuditMetadata


def read_certificate(folder: AuditFolder) -> Certificate:
    folder.check_format()
    try:
        return Certificate.model_validate_json(folder.certificate.read_bytes())
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{folder.certificate} is damaged at {place}. Restore it, or audit again.") from None
