"""The clips that are being asked, between one reflection of the answers and the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from referee_lab.audit.items import Items
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.state import State
from referee_lab.audit.steps.plan import Plan
from referee_lab.audit.store.ledger import Purpose
from referee_lab.audit.wanted import Answer, PositionsByCheck, at_most


@dataclass(frozen=True)
class Round:
    """A clip is answered once it has had one look more than `looks_before`, or has been corrected."""

    positions: PositionsByCheck
    looks_before: Mapping[str, Positions]
    purpose: Purpose = "first"
    controls: PositionsByCheck = field(default_factory=dict)
    episodes: Mapping[str, Positions] = field(default_factory=dict)
    """While kept episodes are watched, a number for each clip's episode."""

    @classmethod
    def of_first_looks(cls, positions: PositionsByCheck) -> Self:
        return cls(positions, {name: np.zeros_like(places) for name, places in positions.items()})

    @classmethod
    def of(cls, plan: Plan, pool: Mapping[str, Items]) -> Self:
        looks = {s.check.name: s.tally.look_counts[plan.wanted[s.check.name]] for s in plan.states}
        numbers: dict[int | str, int] = {}
        episodes = {
            name: np.array(
                [numbers.setdefault(pool[name].episodes[i], len(numbers)) for i in places], np.intp
            )
            for name, places in plan.wanted.items()
            if plan.purpose == "watch"
        }
        return cls(plan.wanted, looks, plan.purpose, plan.controls, episodes)

    def unanswered(self, state: State) -> PositionsByCheck:
        """Return the rest of the round, within the budget. An episode is watched up to a clip that fails."""
        failed = np.concatenate(
            [[], *(own[self._failed(state, name)] for name, own in self.episodes.items())]
        )
        left = {}
        for name, places in self.positions.items():
            is_left = self._is_owed(state, name)
            if name in self.episodes:
                is_left &= (self.looks_before[name] > 0) | ~np.isin(self.episodes[name], failed)
            left[name] = places[is_left]
        return at_most(left, state.budget_left)

    def _is_owed(self, state: State, name: str) -> Flags:
        tally, places = state.tallies[name], self.positions[name]
        is_owed = (tally.look_counts[places] <= self.looks_before[name]) & (
            tally.correction[places] == UNASKED
        )
        return np.asarray(is_owed)

    def _failed(self, state: State, name: str) -> Flags:
        said = state.tallies[name].judgements[self.positions[name]]
        return np.asarray(
            (self.looks_before[name] == 0) & (said != UNASKED) & ~state.attempts[name].passes(said)
        )

    def wants(self, state: State, answer: Answer) -> bool:
        """Tell whether a clip is in the round, and still owed its look."""
        if answer.check not in self.positions:
            return False
        return answer.position in self.positions[answer.check][self._is_owed(state, answer.check)]

    def needs(self, state: State, answer: Answer) -> bool:
        """Tell whether the round wants a clip for its answer, and not as a control."""
        return self.wants(state, answer) and answer.position not in self.controls.get(answer.check, ())
