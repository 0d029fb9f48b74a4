"""The settings and records of format 1, as its files hold them. No key has a default."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class StoredCheck(Stored):
    name: str
    text: str
    guidance: str
    answers: list[str]
    per: Literal["clip", "episode"]
    passing: list[str]
    max_error: float
    max_missed: float | None


class StoredSettings(Stored):
    name: str
    confidence: float
    budget: int | None
    learn: bool
    seed: int
    checks: list[StoredCheck]


class StoredAnnotator(Stored):
    name: str
    identity: str
    cost: float | None


class StoredGap(Stored):
    episode: int | str
    reason: str


class StoredTerms(Stored):
    settings: StoredSettings
    judge: StoredAnnotator
    referee: StoredAnnotator | None


class StoredSubject(StoredTerms):
    escalate_to: StoredAnnotator | None
    min_share: float
    outside: list[StoredGap]
    without_task: list[int | str]
    groups: dict[str, str] | None
    rig_changes: list[str]


class StoredAttempt(StoredTerms):
    number: int
    at: str
    why: str
    clips: dict[str, int]
    ledger_lines: int
    queue_seed: str


class StoredItems(Stored):
    ids: list[str]
    episodes: list[int | str]
    cameras: list[str]
    starts: list[float]
    ends: list[float]
    contents: list[str]
