"""Checkpoints: exact hypergeometric tests on a draw of fixed size, each of which sets a cut."""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.hypergeometric import rules_out
from referee_lab.audit.method.promises import Promises, allowed
from referee_lab.audit.method.ranking import Flags, Positions

DRAW_ROUNDS = 5  # The sixth judges the rest.
MISSED_RISK = 0.75  # Of the risk, with `max_missed`. Defects are scarce, so their test is the dearer one.


class Checkpoint(NamedTuple):
    """Of the first `size` clips of the queue, `spare` errors may lie below the cut."""

    size: int
    spare: int


def balanced_size(pool: int, clips: int, share: float) -> int:
    """Return the size at which a further draw costs what it saves. The margin falls with its square root."""
    return min(pool, round(0.585 * (pool * clips / share) ** (1 / 3)))


def fewest_drawn(pool: int, allowance: int, spare: int, level: float) -> int:
    """Return the smallest draw that can hold `spare` marked clips and still keep to the `allowance`."""
    marked = allowance + 1 + spare
    return bisect_left(range(pool), True, key=lambda size: rules_out(pool, marked, size, spare, level))


@lru_cache
def most_spare(pool: int, allowance: int, size: int, level: float) -> int:
    """Return how many marked clips of a draw of this size may lie below the cut. With -1, it sets no cut."""

    def fails(spare: int) -> bool:
        return not rules_out(pool, allowance + 1 + spare, size, spare, level)

    return bisect_left(range(size + 1), True, key=fails) - 1


def _checkpoint(pool: int, errors: int, about: int, level: float) -> Checkpoint:
    """Find the most spare errors for which `about` clips do, or none, and then the fewest clips for those."""

    def fails(spare: int) -> bool:
        return not rules_out(pool, errors + 1 + spare, about, spare, level)

    spare = bisect_left(range(min(about, pool - errors)), True, 1, key=fails) - 1
    return Checkpoint(fewest_drawn(pool, errors, spare, level), spare)


@lru_cache
def plan_checkpoints(pool: int, clips: int, promises: Promises) -> tuple[Checkpoint, ...]:
    """Plan the tests of errors. The last is the main one, and the earlier let a good referee off early."""
    errors = allowed(promises.max_error, clips)
    about = balanced_size(pool, clips, promises.max_error)
    # Earlier answers went to the most doubted clips. Few errors are then left, and a spare one is worth less.
    if pool == clips:
        about = min(pool, about + min(about // 6, round(0.5 / promises.max_error)))
    if promises.max_missed is not None:
        return (_checkpoint(pool, errors, about, promises.risk * (1 - MISSED_RISK)),)
    early: list[Checkpoint] = []
    size, left = about, promises.risk
    for number in range(DRAW_ROUNDS - 1):
        level = promises.risk / 2 ** (number + 3)
        checkpoint = _checkpoint(pool, errors, size // 3, level)
        if 3 * checkpoint.size >= 2 * size:
            break
        early.insert(0, checkpoint)
        size, left = checkpoint.size, left - level
    return (*early, _checkpoint(pool, errors, about, left))


def below_hit(draw: Positions, marks: Flags, spare: int) -> Flags:
    """Flag the ranks below the first marked clip of the draw that is not spare. With -1 spare, none."""
    if spare < 0:
        return np.zeros_like(marks)
    hits = np.sort(draw[marks[draw]])
    return np.arange(len(marks)) < (hits[spare] if spare < len(hits) else len(marks))
