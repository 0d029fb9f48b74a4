"""The AUROC of scores for hard clips, with intervals that treat an episode as the independent unit.

The variance is a jackknife over episodes. Each AUROC without one episode follows from counts of pairs,
so all of them together cost a few sorts.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from referee_lab.stats import SIGNIFICANCE, Flags, Floats, Integers

CHANCE = 0.5
_FEWEST_CLIPS = 5
"""Of the rarer class, summed over the strata."""
_FEWEST_EPISODES = 4


@dataclass(frozen=True)
class Auroc:
    """An AUROC, with what its intervals are made from."""

    value: float
    without_each_episode: Floats | None = None
    """None where there are too few pairs or episodes for an interval."""
    effective_clips: float = 0
    """How many independent clips would give a share with the same variance."""
    degrees_of_freedom: float = 0

    def interval(self, tried: int = 1) -> tuple[float, float] | None:
        """Return Wilson's 95% interval, widened by Bonferroni's rule to hold for all of `tried` at once."""
        if self.without_each_episode is None:
            return None
        spread = _t_quantile(self.degrees_of_freedom, tried) ** 2 / self.effective_clips
        half = math.sqrt(spread * self.value * (1 - self.value) + spread**2 / 4)
        middle = self.value + spread / 2
        return max(0.0, (middle - half) / (1 + spread)), min(1.0, (middle + half) / (1 + spread))

    @property
    def p_above_chance(self) -> float | None:
        """The one-sided p-value that goes with the interval."""
        if self.without_each_episode is None:
            return None
        if self.value == CHANCE:
            return 0.5
        statistic = 2 * (self.value - CHANCE) * math.sqrt(self.effective_clips)
        return float(scipy.special.stdtr(self.degrees_of_freedom, -statistic))

    def lead_over(self, rival: "Auroc") -> tuple[float, float, float] | None:
        """Return the lead over other scores of the same clips, with the ends of its paired 95% interval."""
        if self.without_each_episode is None or rival.without_each_episode is None:
            return None
        lead = self.value - rival.value
        variance = _jackknife_variance(self.without_each_episode - rival.without_each_episode)
        half = _t_quantile(self.degrees_of_freedom) * math.sqrt(variance)
        return lead, max(-1.0, lead - half), min(1.0, lead + half)


def auroc_by_episode(
    scores: Floats, hard: Flags, episodes: Integers, strata: Integers | None = None
) -> Auroc | None:
    """Return the share of pairs of a hard and an easy clip in which the hard one scores higher.

    Ties count half. With `strata`, only pairs within a stratum count. Return None if there is no pair.
    """
    strata = np.zeros(len(scores), np.intp) if strata is None else strata
    ranks, episodes = (np.unique(values, return_inverse=True)[1] for values in (scores, episodes))
    won, pairs = _pairs_of_each_clip(ranks, hard, strata)
    if not (all_pairs := pairs[hard].sum()):
        return None
    all_won = won[hard].sum()
    # A pair inside one episode is counted for both of its clips, and must be taken away only once.
    won_inside, pairs_inside = _pairs_of_each_clip(ranks, hard, episodes * (strata.max() + 1) + strata)
    own_won = np.bincount(episodes, won - won_inside / 2)
    own_pairs = np.bincount(episodes, pairs - pairs_inside / 2)
    own_won, own_pairs = own_won[own_pairs > 0], own_pairs[own_pairs > 0]
    value = float(all_won / all_pairs)
    rarer = np.minimum(np.bincount(strata, hard), np.bincount(strata, ~hard)).sum()
    if rarer < _FEWEST_CLIPS or len(own_pairs) < _FEWEST_EPISODES or own_pairs.max() == all_pairs:
        return Auroc(value)
    without = (all_won - own_won) / (all_pairs - own_pairs)
    # The variance is taken as a multiple of value * (1 - value), as that of a share is.
    multiple = _jackknife_variance(without) / (value * (1 - value)) if 0 < value < 1 else 0.0
    # The jackknife sees too little where few clips are flagged, or nearly every pair is in order. So the
    # variance is at least that under chance, which towards 0 and 1 allows for hard clips that come in runs.
    clustering = 1 + (2 * value - 1) ** 2 * (_design_effect(hard, episodes, strata) - 1)
    multiple = max(multiple, 4 * clustering * _variance_under_chance(ranks, hard, strata) / all_pairs**2)
    weights = np.bincount(episodes, pairs.astype(float) ** 2)
    freedom = max(1.0, float(weights.sum() ** 2 / (weights**2).sum()) - 1)
    return Auroc(value, without, float(1 / multiple) if multiple else math.inf, freedom)


def _pairs_of_each_clip(ranks: Integers, hard: Flags, groups: Integers) -> tuple[Floats, NDArray[np.int64]]:
    """Count, for each clip, its pairs within its group that are in the right order, and all of them."""
    span = int(ranks.max(initial=0)) + 1
    starts = groups.astype(np.int64) * span
    keys, won, pairs = starts + ranks, np.zeros(len(ranks)), np.zeros(len(ranks), np.int64)
    for own in (hard, ~hard):
        others = np.sort(keys[~own])
        first, below, not_above, last = (
            np.searchsorted(others, key[own]) for key in (starts, keys, keys + 1, starts + span)
        )
        middle = (below + not_above) / 2
        won[own], pairs[own] = middle - first if own is hard else last - middle, last - first
    return won, pairs


def _variance_under_chance(ranks: Integers, hard: Flags, strata: Integers) -> float:
    """Return the variance of pairs won if hard were dealt at random in each stratum. Ties lessen it."""
    variance = 0.0
    for stratum in np.unique(strata):
        flags, tied = hard[strata == stratum], np.bincount(ranks[strata == stratum]).astype(float)
        clips, pairs = float(len(flags)), float(flags.sum()) * float((~flags).sum())
        if pairs:
            variance += pairs / 12 * (clips**3 - (tied**3).sum()) / (clips * (clips - 1))
    return max(0.0, variance)


def _design_effect(hard: Flags, episodes: Integers, strata: Integers) -> float:
    """Return how many clips are worth one independent clip, by how alike an episode's gold is."""
    residuals = hard - (np.bincount(strata, hard) / np.maximum(np.bincount(strata), 1))[strata]
    totals = np.bincount(episodes, residuals)
    return max(1.0, float(len(totals) / (len(totals) - 1) * (totals**2).sum() / (residuals**2).sum()))


def _jackknife_variance(without_each: Floats) -> float:
    return float((len(without_each) - 1) * without_each.var())


def _t_quantile(degrees_of_freedom: float, tried: int = 1) -> float:
    return float(scipy.special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE / 2 / tried))
