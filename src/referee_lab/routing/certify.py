"""Learn-then-Test: the highest threshold whose error rate an exact binomial test can vouch for."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from referee_lab.family.statistics import group_numbers

# Where a sequence of tests starts, as a share of the draws, and its share of the allowed chance of failure.
# A lone sequence ends at the first unlucky error. One that passes hands its share on to the next.
_STARTS = ((0.0, 0.3), (0.25, 0.5), (1.0, 0.2))
_SPLIT_FROM = 4
_MOST_DRAWS = 10**6


@dataclass(frozen=True)
class Certificate:
    threshold: float | None
    """Accept at or below it. None: escalate everything."""
    draws: int
    accepted: int = 0
    errors: int = 0
    more_groups: int | None = None
    """Without a threshold, about how many more groups would give one. None if no number would."""


def fewest_draws(max_error: float, failure: float) -> int:
    """With no error among them. It is 59 for 5% error at 95% confidence."""
    return math.ceil(math.log(failure) / math.log1p(-max_error))


def independent_draws(
    scores: NDArray[np.float64],
    errors: NDArray[np.bool_],
    groups: NDArray[np.intp],
    sizes: NDArray[np.float64],
) -> NDArray[np.intp]:
    """At most one clip per group, since a group's clips may be all alike.

    A group takes part in proportion to its size, so that a draw is a random clip, not a random group.
    """
    rng = np.random.default_rng(0)
    counts = np.bincount(groups)
    order = np.lexsort((errors, scores, groups))
    chosen = order[np.cumsum(counts) - counts + rng.integers(counts)]
    return np.asarray(chosen[rng.random(len(counts)) < sizes[chosen] / sizes.max()])


def best_cap(sizes: NDArray[np.intp], max_error: float, failure: float) -> int:
    """How many clips of a group to consider at most, given each group's size. No label is looked at.

    One very long group would leave the others few draws. A cap gives up its excess clips to win them back.
    """
    caps, counts = np.unique(sizes, return_counts=True)
    kept = np.cumsum(caps * counts) + caps * (len(sizes) - np.cumsum(counts))
    draws = kept / caps
    # Roughly the share of the attainable coverage that so many draws can certify.
    power = 1 - np.sqrt(fewest_draws(max_error, failure) / draws)
    return int(caps[np.argmax(kept * (power if power.max() > 0 else draws))])


def _allowed_errors(counts: NDArray[np.intp], max_error: float, failure: float) -> NDArray[np.float64]:
    quantile = scipy.stats.binom.ppf(failure, counts, max_error)
    return np.asarray(quantile - (scipy.stats.binom.cdf(quantile, counts, max_error) > failure))


def tested_cuts(counts: NDArray[np.intp], max_error: float, failure: float) -> list[tuple[int, float]]:
    """The cuts to test, in order, and the chance of failure that each adds. No label is looked at.

    Only the first cut that can afford one more error is tested: those after it could only lose.
    """
    total = int(counts[-1])
    starts = _STARTS if total >= _SPLIT_FROM * fewest_draws(max_error, failure) else ((0.0, 1.0),)

    def first_to_afford(level: float) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(_allowed_errors(counts, max_error, level), prepend=-1) > 0)

    last = len(counts) - 1
    added = {last: 0.0}
    for share, weight in starts:
        start = next((int(c) for c in first_to_afford(weight * failure) if counts[c] >= share * total), last)
        added[start] = added.get(start, 0.0) + weight * failure
    cuts, level, edges = dict(added), 0.0, sorted(added)
    for start, end in pairwise(edges):
        level += added[start]
        cuts |= {int(cut): 0.0 for cut in first_to_afford(level) if start < cut < end}
    return sorted(cuts.items())


def certify(
    scores: ArrayLike,
    errors: ArrayLike,
    max_error: float,
    confidence: float,
    groups: Sequence[Hashable] | None = None,
    sizes: ArrayLike | None = None,
) -> Certificate:
    """`sizes` gives, for each row, how many clips its group stands for. By default it is the group's rows.

    A row with an infinite score is never accepted.
    """
    values, wrong = np.asarray(scores, dtype=float), np.asarray(errors, dtype=bool)
    failure, group_count = 1 - confidence, len(values)
    if not len(values):
        return Certificate(None, 0, more_groups=fewest_draws(max_error, failure))
    drawn, yield_per_group = np.arange(len(values)), 1.0
    if groups is not None:
        numbers = group_numbers(groups)
        weights = (
            np.bincount(numbers)[numbers].astype(float) if sizes is None else np.asarray(sizes, dtype=float)
        )
        drawn, group_count = independent_draws(values, wrong, numbers, weights), int(numbers.max()) + 1
        yield_per_group = float((np.bincount(numbers, weights) / np.bincount(numbers)).mean() / weights.max())
    usable = drawn[np.isfinite(values[drawn])]
    best = None
    if len(usable):
        thresholds, level, ties = np.unique(values[usable], return_inverse=True, return_counts=True)
        counts, mistakes = np.cumsum(ties), np.cumsum(np.bincount(level, wrong[usable])).astype(int)
        cuts, allowed = tested_cuts(counts, max_error, failure), 0.0
        places = [cut for cut, _ in cuts]
        for (cut, added), p_value in zip(
            cuts, scipy.stats.binom.cdf(mistakes[places], counts[places], max_error), strict=True
        ):
            allowed += added
            if allowed and p_value <= allowed:
                best = Certificate(float(thresholds[cut]), len(drawn), int(counts[cut]), int(mistakes[cut]))
            else:
                allowed = 0.0
    if best:
        return best
    needed = _draws_needed(values, wrong, max_error, failure)
    more = needed and max(math.ceil(needed / yield_per_group) - group_count, math.ceil(group_count / 4))
    return Certificate(None, len(drawn), more_groups=more)


@lru_cache
def _tolerated_rates(max_error: float, failure: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    sizes = np.unique(np.geomspace(1, _MOST_DRAWS, 1500).astype(int))
    return sizes, _allowed_errors(sizes, max_error, failure) / sizes


def _draws_needed(
    scores: NDArray[np.float64], wrong: NDArray[np.bool_], max_error: float, failure: float
) -> int | None:
    """The fewest draws that would pass at some coverage, if the error rates seen so far held.

    Where none would, but the rows are too few to show that, it supposes half the allowed rate.
    """
    sizes, tolerated = _tolerated_rates(max_error, failure)
    finite, seen, supposed = np.minimum(scores, np.finfo(float).max), [], []
    for threshold in np.quantile(finite, np.linspace(0.1, 1, 10), method="higher"):
        if not (accepted := scores <= threshold).any():
            continue
        errors, count = int(wrong[accepted].sum()), int(accepted.sum())
        seen += list(sizes[tolerated >= errors / count][:1] / accepted.mean())
        if scipy.special.bdtrc(errors - 1, count, max_error / 2) > failure / 10:
            supposed += list(sizes[tolerated >= max_error / 2][:1] / accepted.mean())
    return math.ceil(min(seen or supposed)) if seen or supposed else None
