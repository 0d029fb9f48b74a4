"""Which models a study asked, for what, and at what price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Query

_PARTS = {
    LABELS: "labeller",
    ROUTE_CALL: "temperature 0",
    AGREEMENT: "extra sample",
    ESCALATION: "stronger model",
}


@dataclass(frozen=True)
class ModelsUsed:
    referee: Query
    candidates: Sequence[Query]
    further: Sequence[Query]
    """The passes whose replies are in neither eval."""
    prices: Mapping[str, float | None]
    stronger: str | None
    """The model that would answer everything, were there no referee."""

    @property
    def passes(self) -> list[Query]:
        return [self.referee, *self.candidates, *self.further]

    def part(self, one: Query) -> str:
        return "referee" if one.task == self.referee.task else _PARTS.get(one.task, "candidate")
