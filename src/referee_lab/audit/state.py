"""Where an attempt stands after a ledger's answers. The live audit and `verify` both work from this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.items import question_keys
from referee_lab.audit.method.attempt import UNASKED, Attempt, Bounds, fingerprint
from referee_lab.audit.store.attempts import Scored, passing_of, promises_of
from referee_lab.audit.store.judge_answers import JudgeAnswers, answers_paid
from referee_lab.audit.store.ledger import Entry
from referee_lab.config import Audit, Check
from referee_lab.storage.files import digest


@dataclass(frozen=True)
class CheckState:
    check: Check
    tally: JudgeAnswers
    attempt: Attempt
    standing: Bounds

    @property
    def judged(self) -> NDArray[np.bool_]:
        return np.asarray(self.tally.verdicts != UNASKED)

    @property
    def open(self) -> NDArray[np.bool_]:
        return ~self.standing.accepted & (self.tally.verdicts < 0)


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
        self, settings: Audit, judge: str, scored: Mapping[str, Scored], entries: Sequence[Entry], opened: int
    ) -> None:
        """`opened` is the number of entries that came before the attempt."""
        self.settings = settings
        questions = question_keys(settings.checks)
        self.tallies = {
            check.name: JudgeAnswers(scored[check.name].contents, check.answers, questions[check.name], judge)
            for check in settings.checks
        }
        self.add(entries[:opened])
        budgeted = settings.budget is not None
        terms, prints = {}, []
        for check in settings.checks:
            one, passing = scored[check.name], passing_of(check)
            rest = promises_of(check, settings), budgeted, self.tallies[check.name].verdicts != UNASKED
            terms[check.name] = one.scores, one.answers, passing, *rest
            # Which answers pass is part of a promise only with max_missed.
            prints.append(fingerprint(one.scores, one.answers, passing & bool(check.max_missed), *rest))
        # Sorted, so that listing the checks in another order does not give another draw.
        self.queue_seed = digest(settings.seed, sorted(prints))
        self.attempts = {name: Attempt(*own, self.queue_seed) for name, own in terms.items()}
        self.add(entries[opened:])
        self._paid_elsewhere = answers_paid(entries, judge) - sum(t.paid for t in self.tallies.values())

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
        """What is left of the budget for each of these checks, once those `owing` have one more answer."""
        if (left := self.budget_left) is None:
            return dict.fromkeys(names)
        paid = [self.tallies[name].paid + (name in owing) for name in names]
        return dict(zip(names, level_shares(left - len(owing), paid), strict=True))

    def _standing(self, name: str, budget_left: int | None) -> Bounds:
        tally = self.tallies[name]
        return self.attempts[name].standing(tally.verdicts, tally.disputed, budget_left)

    def checks(self) -> list[CheckState]:
        standings = {name: self._standing(name, self.budget_left) for name in self.tallies}
        hungry = sorted(name for name, standing in standings.items() if len(standing.wanted))
        if self.budget_left is not None and len(hungry) > 1:
            standings |= {name: self._standing(name, share) for name, share in self.shares(hungry).items()}
        return [
            CheckState(check, self.tallies[check.name], self.attempts[check.name], standings[check.name])
            for check in self.settings.checks
        ]
