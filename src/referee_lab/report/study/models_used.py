"""Which models a study asked, for what, and at what price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Query

TARGETS = "TARGETS"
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
    """The queries about the scored clips whose replies are in neither eval."""
    training: Sequence[Query]
    prices: Mapping[str, float | None]
    stronger: str | None
    """The model that would answer everything, were there no referee."""
    wants_a_promise: bool
    command: str
    """What runs the study, with TARGETS in the place of those."""

    def run_command(self, targets: str) -> str:
        return self.command.replace(TARGETS, targets, 1)

    @property
    def queries(self) -> list[Query]:
        return [self.referee, *self.candidates, *self.further, *self.training]

    def part(self, query: Query) -> str:
        """Say in a word or two what a query's model does in the study."""
        if query in self.training:
            return "training split"
        return "referee" if query.task == self.referee.task else _PARTS.get(query.task, "candidate")
