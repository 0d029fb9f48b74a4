"""With no budget: a draw of fixed size sets the cut, and the judge answers all that lies above it."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np

from referee_lab.audit.method.checkpoints import (
    DRAW_ROUNDS,
    MISSED_RISK,
    balanced_size,
    below_hit,
    plan_checkpoints,
)
from referee_lab.audit.method.default_missed import limit_misses
from referee_lab.audit.method.hypergeometric import plausible_counts, rules_out
from referee_lab.audit.method.promises import Promises, allowed
from referee_lab.audit.method.ranking import Flags, JudgeFlags, MethodResult, Ranking

# A draw with no spare miss may grow by up to so many twentieths for one. Each that it has takes some off.
_NEARBY_STEPS, _STEPS_LESS_PER_SPARE = 7, 3


@lru_cache
def spare_misses(pool: int, size: int, drawn: int, failed_before: int, share: float, level: float) -> int:
    """Return how many of the `drawn` defects may be passed below the cut, by Berger and Boos's method.

    With -1, no passing answer is accepted.
    """
    totals = plausible_counts(pool, size, drawn, level / 10)
    misses = np.array([allowed(share, total + failed_before) for total in totals])
    # Of the totals that allow the same misses, the largest hides them best.
    worst = np.diff(misses, append=-1) != 0

    def fails(spare: int) -> bool:
        return not rules_out(totals[worst], misses[worst] + 1 + spare, drawn, spare, 0.9 * level)

    return bisect_left(range(drawn + 1), True, key=fails) - 1


def _size_for_misses(pool: int, size: int, drawn: int, failed_before: int, share: float, level: float) -> int:
    """Return how large the draw should be, if defects go on turning up as they have."""

    def spare(total: int) -> int:
        return spare_misses(pool, total, drawn * total // max(1, size), failed_before, share, level)

    misses = share * ((drawn + 1) * pool / (size + 1) + failed_before)
    enough = max(
        round(0.65 * balanced_size(pool, pool, (misses + 1) / (pool + 1))),
        round(1.15 * pool * (1 - level ** (1 / (misses + 1)))),
    )
    if (now := spare(size)) < 0 or 5 * size < 4 * enough:
        larger = min(pool, max(enough, size + size // 5 + 1))
        # Where earlier answers hold most defects, the draw must be large enough to show that few are left.
        while failed_before and larger < pool and spare(larger) < 0:
            larger = min(pool, larger + larger // 10 + 1)
        return larger
    # While few are spare, one more raises the cut a lot, and is worth a slightly larger draw.
    most_steps = _NEARBY_STEPS - _STEPS_LESS_PER_SPARE * now
    nearby = [min(pool, size + min(size * steps, pool) // 20) for steps in range(1, most_steps + 1)]
    return next((more for more in nearby if spare(more) > now), size)


class FixedSample:
    """The method with no budget: checkpoints on one draw set the cut."""

    def __init__(self, ranking: Ranking, promises: Promises) -> None:
        self.ranking, self.promises = ranking, promises
        self.queue = ranking.answered_queue
        self.checkpoints = plan_checkpoints(ranking.answered, ranking.clips, promises)

    def result(self, found: JudgeFlags) -> MethodResult:
        """Return what the answers so far support, and what to ask next."""
        depth = len(found.start_of(self.queue))
        size, trusted = self._for_errors(found, depth)
        if self.promises.max_missed is not None and size <= depth:
            size, safe = self._for_misses(found, depth, self.promises.max_missed)
            trusted &= safe | ~self.ranking.passes
        elif self.promises.default_missed and size <= depth:
            size, trusted = limit_misses(self.ranking, self.promises, found, size, trusted)
        strata = (np.arange(len(trusted)) < self.ranking.answered).astype(np.int8)
        errors = allowed(self.promises.max_error, self.ranking.clips)
        if size > depth:
            # Were the draw to go on as it began, this much would lie above the cut.
            hits = self.checkpoints[-1].spare * depth // max(1, self.checkpoints[-1].size)
            guess = below_hit(self.queue[:depth], found.wrong, hits) & (strata > 0)
            guess[self.queue[:size]] = False
            remaining = int((~guess & ~found.asked).sum())
            return MethodResult(
                np.zeros_like(trusted),
                0,
                self.queue[:depth],
                strata,
                self.queue[:size],
                remaining,
                drawing=True,
            )
        trusted &= strata > 0
        rest = self.ranking.queue[~(trusted | found.asked)[self.ranking.queue]]
        return MethodResult(
            trusted, errors, self.queue[:size], strata + trusted, rest, len(rest), drawing=False
        )

    def _for_errors(self, found: JudgeFlags, depth: int) -> tuple[int, Flags]:
        """Return the size of the checkpoint at which the draw ends or waits, and the ranks that it trusts."""
        for checkpoint, later in zip(
            self.checkpoints, self.checkpoints[1:] + self.checkpoints[-1:], strict=True
        ):
            trusted = below_hit(self.queue[: checkpoint.size], found.wrong, checkpoint.spare)
            cost = len(self.queue) - trusted[self.queue[checkpoint.size :]].sum()
            if checkpoint.size > depth or cost <= later.size:
                break
        return checkpoint.size, trusted

    def _for_misses(self, found: JudgeFlags, depth: int, share: float) -> tuple[int, Flags]:
        """Grow the draw until it holds enough defects for `max_missed`. Their scores have no say in that."""
        pool, size, level = len(self.queue), self.checkpoints[-1].size, self.promises.risk * MISSED_RISK
        for rounds_left in reversed(range(DRAW_ROUNDS)):
            if size > depth:
                break
            defects = int(found.failed[self.queue[:size]].sum())
            terms = pool, size, defects, found.failed_before, share, level
            if rounds_left and (larger := _size_for_misses(*terms)) > size:
                size = larger
            elif (spare := spare_misses(*terms)) >= 0:
                return size, below_hit(self.queue[:size], found.missed, spare)
        return size, np.zeros_like(found.asked)
