"""Where an attempt stands after a ledger's answers. The live audit and `verify` both work from this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.items import Items, question_keys
from referee_lab.audit.method.attempt import UNASKED, Attempt, Bounds, fingerprint
from referee_lab.audit.second_looks import review
from referee_lab.audit.store.attempts import Scored, passing_of, promises_of
from referee_lab.audit.store.judge_answers import JudgeAnswers, paid_entries
from referee_lab.audit.store.ledger import Entry
from referee_lab.config import Audit, Check
from referee_lab.storage.files import digest


@dataclass(frozen=True)
class CheckState:
    check: Check
    tally: JudgeAnswers
    attempt: Attempt
    standing: Bounds
    verdicts: NDArray[np.intp]
    """The judge's answers that count. A clip that is owed a further look has none yet."""
    wanted: NDArray[np.intp]
    """The next round, in the order in which to ask."""
    confirms: bool = False
    """Whether that round confirms drops."""

    @property
    def asked(self) -> NDArray[np.bool_]:
        return np.asarray(self.verdicts != UNASKED)

    @property
    def open(self) -> NDArray[np.bool_]:
        return ~self.standing.accepted & (self.verdicts < 0)


def level_shares(left: int, spent: Sequence[int]) -> list[int]:
    """Share out `left` so that those who have had least come level first."""
    order = sorted(range(len(spent)), key=spent.__getitem__)
    while order and (left + sum(spent[i] for i in order)) // len(order) < spent[order[-1]]:
        order.pop()
    shares = [0] * len(spent)
    total = left + sum(spent[i] for i in order)
    for rank, i in enumerate(order):
        shares[i] = total // len(order) + (rank < total % len(order)) - spent[i]
    return shares


class State:
    def __init__(
        self,
        settings: Audit,
        judge: str,
        scored: Mapping[str, Scored],
        entries: Sequence[Entry],
        opened: int,
        draw_key: Sequence[int | str] = (),
    ) -> None:
        """Freeze each question's attempt after the first `opened` entries, and then add the others."""
        self.settings = settings
        questions = question_keys(settings.questions)
        self.tallies = {
            check.name: JudgeAnswers(scored[check.name].contents, check.answers, questions[check.name], judge)
            for check in settings.questions
        }
        self.add(entries[:opened])
        frozen, prints = {}, []
        for check in settings.questions:
            scores, answers = scored[check.name].scores, scored[check.name].answers
            passing, promises = passing_of(check), promises_of(check, settings)
            terms = promises, settings.budget is not None, self.tallies[check.name].verdicts != UNASKED
            frozen[check.name] = scores, answers, passing, *terms
            # Which answers pass is part of a promise only if that limits missed defects.
            prints.append(fingerprint(scores, answers, passing & promises.limits_misses, *terms))
        # Sorted, so that listing the checks in another order does not give another draw.
        self.queue_seed = digest(*draw_key, sorted(prints))
        self.attempts = {name: Attempt(*terms, self.queue_seed) for name, terms in frozen.items()}
        self.add(entries[opened:])
        paid_here = sum(tally.paid for tally in self.tallies.values())
        self._paid_elsewhere = len(paid_entries(entries, judge)) - paid_here

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            for tally in self.tallies.values():
                tally.add(entry)

    @property
    def paid(self) -> int:
        """This judge's answers in this audit, those to questions and footage since dropped included."""
        return self._paid_elsewhere + sum(tally.paid for tally in self.tallies.values())

    @property
    def budget_left(self) -> int | None:
        return None if self.settings.budget is None else max(0, self.settings.budget - self.paid)

    def shares(self, names: Sequence[str], owing: Collection[str] = ()) -> Mapping[str, int | None]:
        """Share what is left of the budget among these checks, once those `owing` have one more answer."""
        if (left := self.budget_left) is None:
            return dict.fromkeys(names)
        paid = [self.tallies[name].paid + (name in owing) for name in names]
        return dict(zip(names, level_shares(left - len(owing), paid), strict=True))

    def checks(self) -> list[CheckState]:
        """Return each question's bounds, and all that its promises want next, whatever the budget."""
        return [self._check(check) for check in self.settings.questions]

    def _check(self, check: Check) -> CheckState:
        tally, attempt = self.tallies[check.name], self.attempts[check.name]
        confirming = tally.confirming & ~attempt.seen
        if self.settings.second_looks:
            verdicts, bounds, wanted = review(tally, attempt, confirming)
        else:
            verdicts = tally.verdicts.copy()
            bounds = attempt.standing(verdicts, tally.disputed, confirming=confirming)
            wanted = bounds.wanted
        # The method takes these as judged, so it would never ask for them.
        withdrawn = np.flatnonzero(attempt.seen & (verdicts == UNASKED))
        return CheckState(check, tally, attempt, bounds, verdicts, np.append(withdrawn, wanted))

    def within_budget(self, states: Sequence[CheckState]) -> list[CheckState]:
        """Cut each check's round down to its share of the budget.

        Clips that were begun are finished first.
        """
        shares = self.shares(sorted(state.check.name for state in states if len(state.wanted)))
        kept = []
        for state in states:
            if (share := shares.get(state.check.name)) is not None and share < len(state.wanted):
                is_new = state.tally.look_counts[state.wanted] == 0
                chosen = np.sort(np.argsort(is_new, kind="stable")[:share])
                state = replace(state, wanted=state.wanted[chosen])
            kept.append(state)
        return kept


def untrained_states(
    settings: Audit, judge: str, pool: Mapping[str, Items], entries: Sequence[Entry]
) -> list[CheckState]:
    """Return the questions' states while no attempt is open, when every answer counts as training."""
    blank = {name: Scored.blank(items.contents) for name, items in pool.items()}
    return State(settings, judge, blank, entries, len(entries)).checks()
