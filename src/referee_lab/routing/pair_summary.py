"""What the `routers` rule finds for a pair: its rows of routers.csv, and what the report draws and says."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from referee_lab.family.scoring import Ranking
from referee_lab.routing.escalation import Escalation
from referee_lab.storage.files import write_text
from referee_lab.storage.records import PairKey

Point = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class _CostsAndErrors:
    router: str
    decides: str
    calls_per_clip: int = 0
    tokens_per_clip: float | None = 0
    encoder_frames_per_clip: int = 0
    clips: int = 0
    """Those that it scored, on which its figures on gold rest."""
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    constant_accuracy: float | None = None
    p_beats_constant: float | None = None
    auroc: float | None = None
    auroc_errors: float | None = None
    brier: float | None = None
    calibration_error: float | None = None
    aurc: float | None = None
    apgr: float | None = None
    cpt50: float | None = None
    cpt80: float | None = None
    auroc_errors_low: float | None = None
    auroc_errors_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class RouterRow(Ranking, _CostsAndErrors):
    """A row of routers.csv. Costs are on top of the referee's one answer."""


@dataclass(frozen=True)
class ScoredRouter:
    """A router's row, with its curves. A curve is empty where the study lacks what it takes."""

    row: RouterRow
    kind: str
    is_ranked: bool
    """Whether it is a contender, and scored enough of the clips to be compared with the others."""
    beats_chance: bool
    """At finding the referee's errors, allowing for the number tried."""
    auroc_errors: float | None
    """For the errors at temperature 0 where the study has those calls, and otherwise for hard clips."""
    risk: list[Point]
    calibration: list[Point]
    cascade: list[Point]


@dataclass(frozen=True)
class RefereeScore:
    """How often the referee's repeats were right, beside always giving the commonest true answer."""

    accuracy: float
    accuracy_low: float | None
    accuracy_high: float | None
    constant_answer: str
    constant_accuracy: float
    p_above_constant: float
    p_below_constant: float
    clips: int
    episodes: int
    hard: int


@dataclass(frozen=True)
class ProbeAlone:
    """The probe as the referee, out of fold."""

    accuracy: float
    referee_accuracy: float
    p_beats_referee: float
    commonest_answer_accuracy: float
    p_beats_commonest: float


@dataclass(frozen=True)
class PairSummary:
    """One pair's routers, and what escalating buys by the one in use, or else by the best."""

    pair: PairKey
    referee: RefereeScore
    routers: list[ScoredRouter]
    tried: int
    escalation: Escalation | None
    is_in_use: bool
    """Whether `escalation` is that of router.json."""
    stronger_is_better: bool
    at_temperature_zero: bool
    oracle: list[Point]
    """The cascade that knows which clips gain by escalation."""
    probe: ProbeAlone | None = None


def save_summaries(path: Path, summaries: Sequence[PairSummary]) -> None:
    write_text(path, TypeAdapter(list[PairSummary]).dump_json(list(summaries)).decode())


def load_summaries(path: Path) -> dict[PairKey, PairSummary]:
    return {its.pair: its for its in TypeAdapter(list[PairSummary]).validate_json(path.read_bytes())}
