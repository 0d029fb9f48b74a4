"""With no budget: the default promise on missed defects, as a second stage after the checkpoints on errors.

It only ever lowers the first stage's cut. So where defects are common, and the promise on errors implies
this one, the first stage keeps its whole risk. Where they are rare, this stage alone proves both promises.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.checkpoints import (
    balanced_size,
    below_hit,
    fewest_drawn,
    most_spare,
    plan_checkpoints,
)
from referee_lab.audit.method.defects import fewest_defects
from referee_lab.audit.method.promises import DEFAULT_MISSED_FLOOR, Promises, allowed
from referee_lab.audit.method.ranking import Flags, JudgeFlags, Ranking

# Shares of the risk. They add up to 1.
BOUND_RISK, ERRORS_RISK, FIRST_MISSES_RISK, LATER_MISSES_RISK = 0.04, 0.23, 0.45, 0.28
_LEAST_GROWTH = (
    1.7  # A checkpoint that is not much larger than the last would only take risk from the others.
)
_LAST_CHECKPOINT = 1.55  # Times the balanced size for the floor.
_LAST_WEIGHT = 0.3  # Only a poor referee comes that far, so that checkpoint gets less risk than the others.
_SAVED = 0.7  # A further checkpoint is taken to save about this share of the clips above the cut.


class JointCheckpoint(NamedTuple):
    """A checkpoint on both errors and misses, with the level of each test."""

    size: int
    errors_level: float
    misses_level: float


@lru_cache
def plan_joint_checkpoints(pool: int, clips: int, promises: Promises) -> tuple[JointCheckpoint, ...]:
    """Plan the second stage: the least draw that can pass clean footage, then ever larger ones."""
    floor, first_level = promises.allowed_misses(0, clips), promises.risk * FIRST_MISSES_RISK
    sizes = [fewest_drawn(pool, floor, 0, first_level)]
    last = min(pool, round(_LAST_CHECKPOINT * balanced_size(pool, clips, DEFAULT_MISSED_FLOOR)))
    for size in [*(checkpoint.size for checkpoint in plan_checkpoints(pool, clips, promises)), last]:
        if size > _LEAST_GROWTH * sizes[-1]:
            sizes.append(size)
    if len(sizes) == 1:  # A small pool's only checkpoint takes the later ones' risk too.
        level = promises.risk * (FIRST_MISSES_RISK + LATER_MISSES_RISK)
        return (JointCheckpoint(fewest_drawn(pool, floor, 0, level), promises.risk * ERRORS_RISK, level),)
    weights = np.append(np.ones(len(sizes) - 1), _LAST_WEIGHT)
    errors_levels = promises.risk * ERRORS_RISK * weights / weights.sum()
    later_levels = promises.risk * LATER_MISSES_RISK * weights[1:] / weights[1:].sum()
    return tuple(map(JointCheckpoint, sizes, errors_levels.tolist(), [first_level, *later_levels.tolist()]))


def limit_misses(
    ranking: Ranking, promises: Promises, found: JudgeFlags, size: int, trusted: Flags
) -> tuple[int, Flags]:
    """Return the size at which the draw ends or waits, and which of the `trusted` ranks stay so.

    `size` and `trusted` are the first stage's result.
    """
    queue, clips = ranking.answered_queue, ranking.clips

    def defects_shown(drawn: int) -> int:
        in_draw = np.zeros_like(found.asked)
        in_draw[queue[:drawn]] = True
        return fewest_defects(ranking.suspects, found.among(in_draw), promises.risk * BOUND_RISK)

    def below_cut(drawn: int, marks: Flags, allowance: int, level: float) -> Flags:
        return below_hit(queue[:drawn], marks, most_spare(len(queue), allowance, drawn, level))

    if not promises.needs_miss_test(defects_shown(size), clips):
        return size, trusted
    checkpoints, depth = plan_joint_checkpoints(len(queue), clips, promises), len(found.start_of(queue))
    few_errors, few_misses = np.zeros_like(trusted), ~ranking.passes
    for checkpoint, later in pairwise([*checkpoints, checkpoints[-1]]):
        if (size := max(size, checkpoint.size)) > depth:
            break
        if not promises.needs_miss_test(defects := defects_shown(size), clips):
            return size, trusted
        few_errors |= below_cut(
            checkpoint.size, found.wrong, allowed(promises.max_error, clips), checkpoint.errors_level
        )
        few_misses |= below_cut(
            checkpoint.size, found.missed, promises.allowed_misses(defects, clips), checkpoint.misses_level
        )
        lost = int((trusted & ~(few_errors & few_misses))[queue[size:]].sum())
        if _SAVED * lost <= later.size - size:
            break
    return size, trusted & few_errors & few_misses
