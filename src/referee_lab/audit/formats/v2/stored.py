"""The settings and records of format 2, as its files hold them. No key has a default."""

from typing import Literal

from referee_lab.audit.formats.v1.stored import Stored, StoredAnnotator, StoredGap, StoredItems


class StoredQuestion(Stored):
    name: str
    text: str
    guidance: str
    answers: list[str]
    per: Literal["clip", "episode"]
    camera: str | None
    passing: list[str]
    max_error: float
    max_missed: float | None
    without_task: Literal["fail", "skip"]

    @property
    def needs_task(self) -> bool:
        return "{task}" in self.text + self.guidance


class StoredMeasure(Stored):
    name: str
    camera: str | None
    threshold: float


class StoredSettings(Stored):
    name: str
    confidence: float
    budget: int | None
    learn: bool
    seed: int | None
    confirm_drops: bool
    second_looks: bool
    checks: list[StoredQuestion | StoredMeasure]

    @property
    def questions(self) -> list[StoredQuestion]:
        return [check for check in self.checks if isinstance(check, StoredQuestion)]

    @property
    def measures(self) -> list[StoredMeasure]:
        return [check for check in self.checks if isinstance(check, StoredMeasure)]


class StoredTerms(Stored):
    settings: StoredSettings
    judge: StoredAnnotator
    referee: StoredAnnotator | None


class StoredSubject(StoredTerms):
    began: str | None
    escalate_to: StoredAnnotator | None
    min_share: float
    outside: list[StoredGap]
    without_task: list[int | str]
    groups: dict[str, str] | None
    rig_changes: list[str]


class StoredAttempt(StoredTerms):
    format: int
    number: int
    at: str
    why: str
    clips: dict[str, int]
    ledger_lines: int
    seed: int
    seed_mixed_with: list[int | str]
    queue_seed: str


class StoredTimeline(Stored):
    episodes: list[int | str]
    counts: list[int]
    starts: list[float]
    ends: list[float]
    first_frames: list[int]
    last_frames: list[int]


class StoredMeasurements(Stored):
    items: StoredItems
    values: dict[int, list[float]]
