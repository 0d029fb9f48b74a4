"""audit.json: what was audited, and what the judge's answers support."""

from typing import Literal

from pydantic import JsonValue, ValidationError

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.store.begun import KeptDefaults
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAgreement
from referee_lab.audit.store.records import Annotator, Record
from referee_lab.audit.store.rig import Rig
from referee_lab.audit.store.upgrades import upgraded_certificate
from referee_lab.config import Audit, Clips
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import LeftOut
from referee_lab.footage.quality.faults import Inspection


class AuditMetadata(Record):
    """What a replay has to take on trust, since only the footage and the config show it."""

    footage: str
    revision: str | None
    attribution: str | None
    defaults: KeptDefaults
    began: str | None
    settings: Audit
    cut: Clips | None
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
    split: float | None = None
    terms: tuple[str, ...] = ()
    """The hashes of `clip_terms`."""
    inspection: Inspection = Inspection()
    """Of the audited episodes."""


class CheckResult(Record):
    """One question. `clips` is `accepted` + `judged` + `open`. What format 1 did not count is None."""

    name: str
    camera: str | None
    attempt: int
    clips: int
    accepted: int
    judged: int
    open: int
    failing: int | None
    """Clips whose final answer does not pass."""
    max_error: float
    max_missed: float | None
    default_missed: bool
    """Whether it makes the default promise on missed defects."""
    confidence: float
    """The audit's, which holds for all its questions together."""
    error_bound: float
    """As a share of the clips that were accepted or put to the judge."""
    accepted_error_bound: float | None
    missed_bound: float | None
    cut: float | None
    """The highest score that was accepted."""
    cannot_tell: int
    """Open clips that the judge could not tell."""
    unsettled: int
    """Open clips that the judge has seen, and that are owed another look."""
    escalated: int
    """Open clips that `escalate_to` answered."""
    unreadable: int
    """Clips with no answer from the referee."""
    training: int | None
    """Clips that were judged before the attempt opened."""
    confirming: int
    """Clips that were judged after the draw: to confirm a drop, mixed in with those, or in a kept episode."""
    drawn: int
    referee_error: float | None
    """Among the drawn clips. Those stand for the pool, but with a budget only for its least doubted part."""
    disputed: int | None
    dispute_cost: int | None
    """About how many more clips the judge had to answer because of the disputed ones."""
    second_looks: int
    overturned: int
    """First answers that did not stand after a second and a third look."""
    slips: JudgeAgreement
    """Of the control looks."""
    agreement: JudgeAgreement
    """Between people."""

    @property
    def unanswered(self) -> int:
        """The open clips that the judge has not seen. They are outside the promise."""
        return self.open - self.cannot_tell - self.unsettled

    @property
    def lacking(self) -> int:
        """The open clips that more of the judge's work would decide, and that `escalate_to` has not."""
        return max(0, self.unanswered + self.unsettled - self.escalated)


class MeasureResult(Record):
    """One measured check on one camera."""

    name: str
    camera: str
    measurement: str
    threshold: float
    clips: int
    failing: int


class EpisodeCounts(Record):
    """How many episodes pass, whole and trimmed, and how many drops are unconfirmed."""

    total: int
    passing: int
    unconfirmed_drops: int
    passing_after_trim: int
    unconfirmed_after_trim: int


class KeptEpisodes(Record):
    """The promise of `max_bad_episodes`, on the episodes that pass whole."""

    kept: int
    watched: int
    """The episodes of the random draw that the judge has seen whole, or up to the clip that fails them."""
    found: int
    """The bad ones among those."""
    bad_bound: float
    """At most this share of the kept episodes would fail, if the judge saw them whole."""


class AttemptResult(Record):
    """One attempt, as it stood when it ended or stands now."""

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
    """The sum of the next five."""
    earlier_answers: int | None
    """Given before the attempt opened: for training, or in earlier attempts."""
    attempt_answers: int | None
    repeated_answers: int | None
    """Second, third and control looks, and other people's answers to the same clips."""
    confirming_answers: int
    watching_answers: int
    """For `max_bad_episodes`."""
    inherited_answers: int
    escalation_calls: int
    all_answers: int
    """What judging everything takes."""
    spent: float | None
    judging_everything: float | None

    @property
    def judge_share(self) -> float:
        return self.judge_answers / self.all_answers if self.all_answers else 0.0


class Caution(Record):
    """A warning. `verify` compares its kind, and not its words."""

    kind: str
    text: str


class Certificate(Record):
    """The content of audit.json."""

    format: int
    name: str
    status: Literal["done", "waiting", "out_of_budget"]
    date: str | None
    """When the judge gave its first answer."""
    updated: str | None
    seed: int | None
    """Of the last attempt."""
    seed_chosen: bool
    statement: str
    promises: list[str]
    """The statement, as a sentence for each question."""
    unsaid: list[str]
    warnings: list[Caution]
    episodes: EpisodeCounts | None
    kept_episodes: KeptEpisodes | None
    checks: list[CheckResult]
    measured: list[MeasureResult]
    groups: list[GroupHours]
    attempts: list[AttemptResult]
    cost: Cost
    subject: AuditMetadata

    @property
    def out_of_budget(self) -> bool:
        return self.status == "out_of_budget"


def read_certificate(folder: AuditFolder) -> Certificate:
    """Read audit.json of any format, in today's keys."""
    stated = folder.stated()
    try:
        return Certificate(**upgraded_certificate(stated))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{folder.certificate} is damaged at {place}. Restore it, or audit again.") from None
    except (KeyError, TypeError):
        raise folder.damaged(folder.certificate) from None
