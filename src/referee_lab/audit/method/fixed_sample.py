"""With no budget: a draw of fixed size sets the cut, and the judge answers all that lies above it."""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.hypergeometric import plausible_counts, rules_out
from referee_lab.audit.method.promises import Promises, allowed
from referee_lab.audit.method.ranking import Flags, JudgeFlags, MethodResult, Positions, Ranking

DRAW_ROUNDS = 5  # The sixth judges the rest.
MISSED_RISK = 0.75  # Of the risk. Defects are scarce, so their test is the dearer one.


class Look(NamedTuple):
    """Of the first `size` clips of the queue, `spare` errors may lie below the cut."""

    size: int
    spare: int


def _balanced_size(pool: int, clips: int, share: float) -> int:
    """Where a further draw costs about what it saves, as the cut's margin falls with the square root."""
    return min(pool, round(0.585 * (pool * clips / share) ** (1 / 3)))


def _look(pool: int, errors: int, about: int, level: float) -> Look:
    """The most spare errors for which this many clips do, or none, and then the fewest clips for those."""

    def holds(size: int, spare: int) -> bool:
        return rules_out(pool, errors + 1 + spare, size, spare, level)

    spare = bisect_left(range(min(about, pool - errors)), True, 1, key=lambda k: not holds(about, k)) - 1
    return Look(bisect_left(range(pool), True, key=lambda size: holds(size, spare)), spare)


@lru_cache
def plan_looks(pool: int, clips: int, promises: Promises) -> tuple[Look, ...]:
    """The main look comes last. The earlier ones, on a little of the risk, let a good referee off early."""
    errors = allowed(promises.max_error, clips)
    about = _balanced_size(pool, clips, promises.max_error)
    # Earlier answers went to the most doubted clips. Few errors are then left, and a spare one is worth less.
    if pool == clips:
        about = min(pool, about + min(about // 6, round(0.5 / promises.max_error)))
    if promises.max_missed is not None:
        return (_look(pool, errors, about, promises.risk * (1 - MISSED_RISK)),)
    early: list[Look] = []
    size, left = about, promises.risk
    for number in range(DRAW_ROUNDS - 1):
        level = promises.risk / 2 ** (number + 3)
        look = _look(pool, errors, size // 3, level)
        if 3 * look.size >= 2 * size:
            break
        early.insert(0, look)
        size, left = look.size, left - level
    return (*early, _look(pool, errors, about, left))


def _below_hit(draw: Positions, marks: Flags, spare: int) -> Flags:
    """The ranks below the first marked clip of the draw that is not spare."""
    hits = np.sort(draw[marks[draw]])
    return np.arange(len(marks)) < (hits[spare] if spare < len(hits) else len(marks))


@lru_cache
def spare_misses(pool: int, size: int, drawn: int, failed_before: int, share: float, level: float) -> int:
    """How many of the `drawn` defects may be passed below the cut. With -1, no passing answer is accepted."""
    totals = plausible_counts(pool, size, drawn, level / 10)
    misses = np.array([allowed(share, total + failed_before) for total in totals])
    # Of the totals that allow the same misses, the largest hides them best.
    worst = np.diff(misses, append=-1) != 0

    def fails(spare: int) -> bool:
        return not rules_out(totals[worst], misses[worst] + 1 + spare, drawn, spare, 0.9 * level)

    return bisect_left(range(drawn + 1), True, key=fails) - 1


def _size_for_misses(pool: int, size: int, drawn: int, failed_before: int, share: float, level: float) -> int:
    """How large the draw should be, if defects go on turning up as they have."""

    def spare(total: int) -> int:
        return spare_misses(pool, total, drawn * total // max(1, size), failed_before, share, level)

    misses = share * ((drawn + 1) * pool / (size + 1) + failed_before)
    enough = max(
        round(0.65 * _balanced_size(pool, pool, (misses + 1) / (pool + 1))),
        round(1.15 * pool * (1 - level ** (1 / (misses + 1)))),
    )
    if (now := spare(size)) < 0 or 5 * size < 4 * enough:
        larger = min(pool, max(enough, size + size // 5 + 1))
        # Where earlier answers hold most defects, the draw must be large enough to show that few are left.
        while failed_before and larger < pool and spare(larger) < 0:
            larger = min(pool, larger + larger // 10 + 1)
        return larger
    # While few are spare, one more raises the cut a lot, and is worth a slightly larger draw.
    nearby = [min(pool, size + min(size * steps, pool) // 20) for steps in range(1, 8 - 3 * now)]
    return next((more for more in nearby if spare(more) > now), size)


class FixedDraw:
    def __init__(self, ranking: Ranking, promises: Promises) -> None:
        self.ranking, self.promises = ranking, promises
        self.queue = ranking.answered_queue
        self.looks = plan_looks(ranking.answered, ranking.clips, promises)

    def outcome(self, found: JudgeFlags) -> MethodResult:
        depth = len(found.start_of(self.queue))
        size, trusted = self._for_errors(found, depth)
        if self.promises.max_missed is not None and size <= depth:
            size, safe = self._for_misses(found, depth, self.promises.max_missed)
            trusted &= safe | ~self.ranking.passes
        strata = (np.arange(len(trusted)) < self.ranking.answered).astype(np.int8)
        errors = allowed(self.promises.max_error, self.ranking.clips)
        if size > depth:
            # Were the draw to go on as it began, this much would lie above the cut.
            hits = self.looks[-1].spare * depth // max(1, self.looks[-1].size)
            guess = _below_hit(self.queue[:depth], found.wrong, hits) & (strata > 0)
            guess[self.queue[:size]] = False
            remaining = int((~guess & ~found.asked).sum())
            return MethodResult(
                np.zeros_like(trusted), 0, self.queue[:depth], strata, self.queue[:size], remaining
            )
        trusted &= strata > 0
        rest = self.ranking.queue[~(trusted | found.asked)[self.ranking.queue]]
        return MethodResult(trusted, errors, self.queue[:size], strata + trusted, rest, len(rest))

    def _for_errors(self, found: JudgeFlags, depth: int) -> tuple[int, Flags]:
        """The look at which the draw ends or waits, and what it trusts."""
        for look, later in zip(self.looks, self.looks[1:] + self.looks[-1:], strict=True):
            trusted = _below_hit(self.queue[: look.size], found.wrong, look.spare)
            cost = len(self.queue) - trusted[self.queue[look.size :]].sum()
            if look.size > depth or cost <= later.size:
                break
        return look.size, trusted

    def _for_misses(self, found: JudgeFlags, depth: int, share: float) -> tuple[int, Flags]:
        """The draw grows until it holds enough defects. Their scores have no say in that."""
        pool, size, level = len(self.queue), self.looks[-1].size, self.promises.risk * MISSED_RISK
        for rounds_left in reversed(range(DRAW_ROUNDS)):
            if size > depth:
                break
            terms = (
                pool,
                size,
                int(found.failed[self.queue[:size]].sum()),
                found.failed_before,
                share,
                level,
            )
            if rounds_left and (larger := _size_for_misses(*terms)) > size:
                size = larger
            elif (spare := spare_misses(*terms)) >= 0:
                return size, _below_hit(self.queue[:size], found.missed, spare)
        return size, np.zeros_like(found.asked)
