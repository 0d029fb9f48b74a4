"""A row of decisions.csv."""

from dataclasses import dataclass

ACCEPT, ESCALATE = "accept", "escalate"


@dataclass(frozen=True, slots=True)
class RouteDecision:
    """A row of decisions.csv."""

    id: str
    episode: int | str
    camera: str
    start: float
    end: float
    answer: str | None
    score: float | None
    decision: str
    final_answer: str | None
