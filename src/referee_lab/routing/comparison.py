"""What the comparison of routers finds: the rows of routers.csv, and the curves that the report draws."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from referee_lab.storage.files import write_text

Point = tuple[float, float]
CANDIDATE = "candidate:"


@dataclass(frozen=True, kw_only=True)
class RouterRow:
    """A row of routers.csv. Costs are on top of the referee's one answer."""

    router: str
    decides: str
    calls_per_clip: int = 0
    tokens_per_clip: float | None = 0
    encoder_frames_per_clip: int = 0
    clips: int = 0
    """Those that its figures on gold rest on: all, less a candidate's failed calls."""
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


@dataclass(frozen=True)
class ComparedRouter:
    """A curve is empty where the study lacks what it takes."""

    row: RouterRow
    risk: list[Point]
    calibration: list[Point]
    cascade: list[Point]


@dataclass(frozen=True)
class ProbeAlone:
    """The probe as the referee, out of fold."""

    accuracy: float
    p_beats_referee: float
    commonest_answer_accuracy: float
    p_beats_commonest: float


@dataclass(frozen=True)
class Stronger:
    accuracy: float
    oracle: list[Point]
    """The cascade that knows which clips gain by escalation."""


@dataclass(frozen=True)
class Context:
    """What the routers are read against. All of it needs the referee's answers at temperature 0."""

    referee_accuracy: float
    probe: ProbeAlone | None
    stronger: Stronger | None


@dataclass(frozen=True)
class Comparison:
    routers: list[ComparedRouter]
    context: Context | None
    operating_point: Point | None
    """Where router.json puts the cascade: the share escalated, and the share of right answers."""

    @classmethod
    def load(cls, path: Path) -> "Comparison":
        return TypeAdapter(cls).validate_json(path.read_bytes())

    def save(self, path: Path) -> None:
        write_text(path, TypeAdapter(Comparison).dump_json(self).decode())
