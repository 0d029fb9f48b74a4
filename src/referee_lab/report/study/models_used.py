"""Which models a study asked, for what, and at what price."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from referee_lab.family.pairs import Pair, training_task
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Query
from referee_lab.storage.records import PairKey

TARGETS = "TARGETS"
_PARTS = {
    LABELS: "labeller",
    ROUTE_CALL: "temperature 0",
    AGREEMENT: "extra sample",
    ESCALATION: "stronger model",
}


def kind_of(query: Query) -> str:
    """Return a query's task without the question's name, which it has in a study of several."""
    return query.task.partition(".")[0].removeprefix(training_task(""))


@dataclass(frozen=True)
class ModelsUsed:
    """The queries of one question and referee."""

    pair: Pair
    referee: Query
    candidates: Sequence[Query]
    further: Sequence[Query]
    """The queries about the scored clips whose replies are in neither eval."""
    training: Sequence[Query]

    @property
    def queries(self) -> list[Query]:
        return [self.referee, *self.candidates, *self.further, *self.training]

    def part(self, query: Query) -> str:
        """Say in a word or two what a query's model does in the study."""
        if query in self.training:
            return "training split"
        return "referee" if query.task == self.referee.task else _PARTS.get(kind_of(query), "candidate")


@dataclass(frozen=True)
class ReportSettings:
    """What the report needs of the config."""

    pairs: Sequence[ModelsUsed]
    prices: Mapping[str, float | None]
    stronger: str | None
    """The model that would answer everything, were there no referee."""
    routed: PairKey | None
    """The pair for which the config asks for a router."""
    max_error: float
    command: str
    """What runs the study, with TARGETS in the place of those."""

    def with_config(self, advice: str) -> str:
        """Give each `referee-lab run` in the advice the study's own --configfile."""
        return re.sub(
            r"`referee-lab run ([^`]*)`", lambda run: f"`{self.command.replace(TARGETS, run[1], 1)}`", advice
        )
