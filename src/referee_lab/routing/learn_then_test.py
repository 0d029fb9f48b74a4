"""Learn-then-Test: the highest threshold whose error rate an exact binomial test can vouch for."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from referee_lab.stats import group_numbers

# Where a sequence of tests starts, as a share of the draws, and its share of the allowed chance of failure.
# A lone sequence ends at the first unlucky error. One that passes hands its share on to the next.
_STARTS = ((0.0, 0.3), (0.25, 0.5), (1.0, 0.2))
_SPLIT_FROM = 4


@dataclass(frozen=True)
class CertifiedThreshold:
    threshold: float | None
    """Accept at or below it. None: escalate everything."""
    draws: int
    accepted: int = 0
    errors: int = 0
    more_groups: int | None = None
    """The fewest further groups with which a test could pass. None once there were enough for a test:
    adding rows until one passes would spend the confidence again each time."""


def fewest_draws(max_error: float, failure: float) -> int:
    """Return the fewest error-free draws that pass a test: 59 for 5% error at 95% confidence."""
    return math.ceil(math.log(failure) / math.log1p(-max_error))


def independent_draws(
    scores: NDArray[np.float64], errors: NDArray[np.bool_], groups: NDArray[np.intp], chances: ArrayLike
) -> NDArray[np.intp]:
    """Draw at most one row per group, whose clips may be all alike, and keep it with that row's chance."""
    rng = np.random.default_rng(0)
    counts = np.bincount(groups)
    order = np.lexsort((errors, scores, groups))
    chosen = order[np.cumsum(counts) - counts + rng.integers(counts)]
    return np.asarray(chosen[rng.random(len(counts)) < np.asarray(chances)[chosen]])


def best_cap(sizes: NDArray[np.intp], max_error: float, failure: float) -> int:
    """Choose how many clips of a group to consider at most, from the groups' sizes and no label.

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
    """List the cuts to test, in order, with the chance of failure that each adds. No label is looked at.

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
    weightings: Sequence[ArrayLike] = (),
) -> CertifiedThreshold:
    """Find the highest threshold that fixed-sequence binomial tests certify.

    A weighting gives each row the chance that its group takes part, so that a draw is a random clip. By
    default that follows the group's rows. Where it is not known how the rows were sampled, give one for each
    way: a threshold must pass under all. A row with an infinite score is never accepted.
    """
    values, wrong, failure = np.asarray(scores, dtype=float), np.asarray(errors, dtype=bool), 1 - confidence
    fewest = fewest_draws(max_error, failure)
    if not len(values):
        return CertifiedThreshold(None, 0, more_groups=fewest)
    draws, group_count = [np.arange(len(values))], len(values)
    if groups is not None:
        numbers = group_numbers(groups)
        rows = np.bincount(numbers)
        weightings, group_count = weightings or [rows[numbers] / rows.max()], len(rows)
        draws = sorted(
            (independent_draws(values, wrong, numbers, chances) for chances in weightings), key=len
        )
    usable = [drawn[np.isfinite(values[drawn])] for drawn in draws]
    if len(usable[0]) >= fewest:
        return _highest_passing(values, wrong, usable, max_error, failure) or CertifiedThreshold(
            None, len(draws[0])
        )
    # No test could have passed, so none is spent. How many more are needed must not depend on the errors.
    more = math.ceil((fewest - len(usable[0])) * group_count / max(1, len(usable[0])))
    return CertifiedThreshold(None, len(draws[0]), more_groups=None if wrong[usable[0]].any() else more)


def _highest_passing(
    values: NDArray[np.float64],
    wrong: NDArray[np.bool_],
    draws: Sequence[NDArray[np.intp]],
    max_error: float,
    failure: float,
) -> CertifiedThreshold | None:
    thresholds = np.unique(values[draws[0]])

    def at_or_below(rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.searchsorted(np.sort(values[rows]), thresholds, side="right")

    counts = np.array([at_or_below(drawn) for drawn in draws])
    mistakes = np.array([at_or_below(drawn[wrong[drawn]]) for drawn in draws])
    best, allowed = None, 0.0
    for cut, added in tested_cuts(counts.min(axis=0), max_error, failure):
        allowed += added
        if allowed and scipy.stats.binom.cdf(mistakes[:, cut], counts[:, cut], max_error).max() <= allowed:
            best = CertifiedThreshold(
                float(thresholds[cut]), len(draws[0]), int(counts[0, cut]), int(mistakes[0, cut])
            )
        else:
            allowed = 0.0
    return best
