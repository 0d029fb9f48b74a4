"""Intervals and tests that treat an episode, not a clip, as the independent unit.

The distributions are scipy.special's: most jobs need one, and scipy.stats takes thrice as long to import.
"""

import hashlib
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]
Groups = Sequence[Hashable] | Integers
SIGNIFICANCE = 0.05
_EXACT_UP_TO = 2000
_ALL_FLIPS_UP_TO = 16
_FLIP_BLOCKS, _FLIPS_IN_A_BLOCK = 100, 100


class Interval(NamedTuple):
    """An estimate with its 95% interval, whose ends are None where there is none."""

    value: float
    low: float | None
    high: float | None
    design_effect: float
    """How many clips are worth one independent clip."""


class NoiseCeiling(NamedTuple):
    """How far sampling alone lets anyone predict gold."""

    agreement: float
    best_accuracy: float


def group_numbers(groups: Groups) -> Integers:
    """Number the groups in the order of their names, so that the order of the rows does not matter."""
    if isinstance(groups, np.ndarray):
        return np.unique(groups, return_inverse=True)[1]
    numbers = {group: number for number, group in enumerate(sorted(set(groups), key=str))}
    return np.array([numbers[group] for group in groups], dtype=np.intp)


def proportion(hits: ArrayLike, episodes: Groups, tried: int = 1) -> Interval:
    """Return a share with Korn and Graubard's 95% interval: Clopper-Pearson on the effective clip count.

    For the best of `tried` shares, it is widened by Bonferroni's rule.
    """
    values, groups = np.asarray(hits, dtype=float), group_numbers(episodes)
    clips, count, share = len(values), int(groups.max()) + 1, float(values.mean())
    if count < 2:
        return Interval(share, None, None, float(clips))
    sizes = np.bincount(groups)
    if 0 < share < 1:
        residuals = np.bincount(groups, values - share)
        variance = count / (count - 1) * (residuals**2).sum() / clips**2
        effect = max(1.0, variance / (share * (1 - share) / (clips - 1)))
    else:  # With no variation to go by, assume that an episode's clips are all alike.
        effect = float((sizes**2).sum() / clips)
    t_quantile, beta_quantile = scipy.special.stdtrit, scipy.special.betaincinv
    tail = SIGNIFICANCE / 2 / tried
    effective = clips / effect * (t_quantile(clips - 1, 1 - tail) / t_quantile(count - 1, 1 - tail)) ** 2
    successes = share * effective
    low = beta_quantile(successes, effective - successes + 1, tail) if share > 0 else 0.0
    high = beta_quantile(successes + 1, effective - successes, 1 - tail) if share < 1 else 1.0
    return Interval(share, float(low), float(high), float(effect))


def p_better(hits: ArrayLike, rival_hits: ArrayLike, episodes: Groups) -> float:
    """Test that `hits` beats its rival, one-sided, by flipping the sign of each episode's lead.

    With one clip per episode it is McNemar's exact test.
    """
    differences = np.asarray(hits, dtype=float) - np.asarray(rival_hits, dtype=float)
    leads = np.rint(np.bincount(group_numbers(episodes), differences)).astype(int)
    sizes, counts = np.unique(np.abs(leads[leads != 0]), return_counts=True)
    if np.abs(leads).sum() > _EXACT_UP_TO and counts.sum() > 100:
        return float(scipy.special.ndtr(-leads.sum() / math.sqrt((leads**2).sum())))
    # The distribution of the summed leads of the episodes that chance would hand to `hits`.
    distribution = np.ones(1)
    for size, count in zip(sizes, counts, strict=True):
        spaced = np.zeros(size * count + 1)
        spaced[::size] = [math.comb(int(count), won) / 2 ** int(count) for won in range(count + 1)]
        distribution = np.convolve(distribution, spaced)
    return min(1.0, float(distribution[leads[leads > 0].sum() :].sum()))


def p_below_best(hits: Sequence[ArrayLike], episodes: Groups) -> list[float]:
    """Test each rival against the best, by flipping the signs of whole episodes.

    The best is picked afterwards, so its lead is compared with the largest difference between any two.
    """
    groups = group_numbers(episodes)
    totals = np.array([np.bincount(groups, np.asarray(row, dtype=float)) for row in hits]).T
    leads = totals.sum(axis=0).max() - totals.sum(axis=0)
    differences = (totals - totals[:, :1])[np.ptp(totals, axis=1) > 0]
    largest = np.concatenate([np.ptp(signs @ differences, axis=1) for signs in _sign_flips(len(differences))])
    return [float((largest >= lead - 1e-9).mean()) for lead in leads]


def _sign_flips(episodes: int) -> Iterator[NDArray[np.floating[Any]]]:
    """Yield every pattern of signs, or else the observed one and a sample that no library version changes."""
    if episodes <= _ALL_FLIPS_UP_TO:
        yield 1.0 - 2 * (np.arange(2**episodes)[:, None] >> np.arange(episodes) & 1)
        return
    yield np.ones((1, episodes))
    for block in range(_FLIP_BLOCKS):
        stream = hashlib.shake_256(str(block).encode()).digest(math.ceil(_FLIPS_IN_A_BLOCK * episodes / 8))
        bits = np.unpackbits(np.frombuffer(stream, np.uint8), count=_FLIPS_IN_A_BLOCK * episodes)
        yield 1.0 - 2 * bits.reshape(_FLIPS_IN_A_BLOCK, episodes)


def paired_difference(before: ArrayLike, after: ArrayLike, episodes: Groups) -> Interval:
    """Return the mean change with a 95% t interval, from the variance between episodes."""
    changes = np.asarray(after, dtype=float) - np.asarray(before, dtype=float)
    groups, mean = group_numbers(episodes), float(changes.mean())
    if (count := int(groups.max()) + 1) < 2:
        return Interval(mean, None, None, float(len(changes)))
    variance = count / (count - 1) * (np.bincount(groups, changes - mean) ** 2).sum() / len(changes) ** 2
    half = float(scipy.special.stdtrit(count - 1, 0.975)) * math.sqrt(variance)
    effect = variance / (changes.var(ddof=1) / len(changes)) if variance else 1.0
    return Interval(mean, max(-1.0, mean - half), min(1.0, mean + half), float(effect))


def auroc(scores: ArrayLike, positive: ArrayLike) -> float | None:
    """Return the area under the ROC curve, or None where there is one class only."""
    values, wanted = np.asarray(scores, dtype=float), np.asarray(positive, dtype=bool)
    pairs = int(wanted.sum()) * int((~wanted).sum())
    if not pairs:
        return None
    others = np.sort(values[~wanted])
    below, not_above = (np.searchsorted(others, values[wanted], side) for side in ("left", "right"))
    return float((below + not_above).sum() / 2 / pairs)


def clips_needed(accuracy: float, design_effect: float, half_width: float) -> int:
    """Return how many clips would give an interval of this half-width."""
    share = min(max(accuracy, 0.1), 0.9)  # The normal approximation promises too much near 0 and 1.
    return math.ceil(design_effect * 1.96**2 * share * (1 - share) / half_width**2)


def noise_ceiling(correct_counts: ArrayLike, repeats: int) -> NoiseCeiling | None:
    """Estimate the noise ceiling, from a beta distribution fitted by moments to the clips' chances.

    A clip whose repeats are right with chance p is easy with probability q = p ** repeats. Two runs agree
    with probability q² + (1 - q)², and one who knew p would be right with probability max(q, 1 - q).
    """
    counts = np.asarray(correct_counts, dtype=float)
    if repeats < 2 or len(counts) < 2:
        return None
    mean = counts.mean() / repeats
    if mean in (0, 1):
        return NoiseCeiling(1.0, 1.0)
    both_right = (counts * (counts - 1)).mean() / (repeats * (repeats - 1))
    likeness = float(np.clip((both_right - mean**2) / (mean * (1 - mean)), 1e-6, 1))
    if likeness > 1 - 1e-9:
        return NoiseCeiling(1.0, 1.0)
    strength = 1 / likeness - 1
    edges = np.linspace(0, 1, 4001)
    weights = np.diff(scipy.special.betainc(mean * strength, (1 - mean) * strength, edges))
    easy = ((edges[:-1] + edges[1:]) / 2) ** repeats
    return NoiseCeiling(
        float(weights @ (easy**2 + (1 - easy) ** 2)), float(weights @ np.maximum(easy, 1 - easy))
    )
