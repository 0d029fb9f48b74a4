"""Where an attempt stands after a ledger's answers. The live audit and `verify` both work from this."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from referee_lab.audit.items import Items, question_keys
from referee_lab.audit.method.attempt import UNASKED, Attempt, Bounds, frozen_hash
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.second_looks import Judged, apply_protocol
from referee_lab.audit.store.attempts import Scored, passing_of, promises_of
from referee_lab.audit.store.judge_answers import JudgeAnswers, paid_entries
from referee_lab.audit.store.ledger import Entry
from referee_lab.config import Audit, Check
from referee_lab.storage.files import digest


@dataclass(frozen=True)
class CheckState:
    """One question: its frozen attempt, the judge's answers, and the bounds that those support."""

    check: Check
    tally: JudgeAnswers
    attempt: Attempt
    judged: Judged
    standing: Bounds
    """Its `wanted` are the clips that the promises wait for."""

    @property
    def judgements(self) -> Positions:
        """The judge's final answers. A clip that is owed a further look has none yet."""
        return self.judged.final

    @property
    def asked(self) -> Flags:
        """Flag the clips that have the judge's final answer, "can't tell" included."""
        return np.asarray(self.judgements != UNASKED)

    @property
    def open(self) -> Flags:
        """Flag the clips that have no final answer."""
        return ~self.standing.accepted & (self.judgements < 0)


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
    """Every question's attempt, with the ledger's entries tallied as they come."""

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
        self.settings, self._judge, self._scored, self._opened = settings, judge, scored, opened
        self._tally(entries[:opened])
        frozen, hashes = {}, []
        self._unsettled_at_opening: dict[str, Flags] = {}
        for check in settings.questions:
            scores, answers = scored[check.name].scores, scored[check.name].answers
            passing, promises, tally = (
                passing_of(check),
                promises_of(check, settings),
                self.tallies[check.name],
            )
            terms = promises, settings.budget is not None, tally.look_counts > 0
            frozen[check.name] = scores, answers, passing, *terms
            # Which answers pass is part of a promise only if that limits missed defects.
            hashes.append(frozen_hash(scores, answers, passing & promises.limits_misses, *terms))
            self._unsettled_at_opening[check.name] = self._judged(tally, answers).owed
        # Sorted, so that listing the checks in another order does not give another draw.
        self.queue_seed = digest(*draw_key, sorted(hashes))
        self.attempts = {name: Attempt(*terms, self.queue_seed) for name, terms in frozen.items()}
        self.add(entries[opened:])
        paid_here = sum(tally.paid for tally in self.tallies.values())
        self._paid_elsewhere = len(paid_entries(entries, judge)) - paid_here
        self._before_watching: list[CheckState] | None = None

    def _tally(self, entries: Sequence[Entry]) -> None:
        keys = question_keys(self.settings.questions)
        self.tallies = {
            check.name: JudgeAnswers(
                self._scored[check.name].contents, check.answers, keys[check.name], self._judge
            )
            for check in self.settings.questions
        }
        self.entries: list[Entry] = []
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        """Take in the ledger's next entries."""
        for entry in entries:
            self.entries.append(entry)
            for tally in self.tallies.values():
                tally.add(entry)

    @property
    def paid(self) -> int:
        """This judge's answers in this audit, those to questions and footage since dropped included."""
        return self._paid_elsewhere + sum(tally.paid for tally in self.tallies.values())

    @property
    def budget_left(self) -> int | None:
        return None if self.settings.budget is None else max(0, self.settings.budget - self.paid)

    def split_budget(self, names: Sequence[str], owing: Collection[str] = ()) -> Mapping[str, int | None]:
        """Return how many more answers each check may have, once those that are `owing` one have had it."""
        if (left := self.budget_left) is None:
            return dict.fromkeys(names)
        paid = [self.tallies[name].paid + (name in owing) for name in names]
        return dict(zip(names, level_shares(left - len(owing), paid), strict=True))

    def checks(self) -> list[CheckState]:
        """Return each question's bounds, and all that its promises want next, whatever the budget."""
        return [self._check(check) for check in self.settings.questions]

    def before_watching(self) -> list[CheckState] | None:
        """Return the checks as they stood when the judge was first asked to watch kept episodes whole."""
        if self._before_watching is None:
            watched = (entry for entry in self.entries[self._opened :] if entry.purpose == "watch")
            if first := next(watched, None):
                earlier = copy.copy(self)
                earlier._tally(self.entries[: first.batch])
                self._before_watching = earlier.checks()
        return self._before_watching

    def _judged(self, tally: JudgeAnswers, referee: Positions) -> Judged:
        return apply_protocol(tally, referee, bool(self.settings.second_looks))

    def _check(self, check: Check) -> CheckState:
        tally, attempt = self.tallies[check.name], self.attempts[check.name]
        judged = self._judged(tally, attempt.answers)
        # The defects among earlier answers size the draw, so their count may not depend on when they settle.
        no_credit = tally.disputed | self._unsettled_at_opening[check.name]
        bounds = attempt.standing(judged.tested, no_credit, confirming=tally.after_the_draw)
        # The method takes these as judged, so it would never ask for them.
        withdrawn = np.flatnonzero(attempt.seen & (tally.look_counts == 0))
        bounds = replace(bounds, wanted=np.append(withdrawn, bounds.wanted))
        return CheckState(check, tally, attempt, judged, _over_all_clips(bounds, judged, tally))


def _over_all_clips(bounds: Bounds, judged: Judged, tally: JudgeAnswers) -> Bounds:
    """Restate the method's bounds for the final answers of all the clips that are accepted or were seen.

    An overturned clip has not the protocol's answer, so it counts as an error. The errors that the judge has
    put right since the draw nearly always make room for those.
    """
    accepted = bounds.accepted & ~judged.owed
    count, covered = int(accepted.sum()), int((accepted | (tally.look_counts > 0)).sum())
    errors = min(count, bounds.errors)
    with_overturned = min(count, bounds.errors - bounds.put_right) + int(judged.overturned.sum())
    return replace(
        bounds,
        accepted=accepted,
        error_bound=max(errors, with_overturned) / max(1, covered),
        accepted_error_bound=errors / count if count else None,
    )


def untrained_states(
    settings: Audit, judge: str, pool: Mapping[str, Items], entries: Sequence[Entry]
) -> list[CheckState]:
    """Return the questions' states while no attempt is open, when every answer counts as training."""
    blank = {name: Scored.blank(items.contents) for name, items in pool.items()}
    return State(settings, judge, blank, entries, len(entries)).checks()
