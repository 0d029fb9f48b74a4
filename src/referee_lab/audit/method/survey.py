"""How much of some footage the judge would pass, going by the draw of the checks that share a queue."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Attempt, Bounds
from referee_lab.audit.method.ranking import Flags, Positions, unbroken

Weights = NDArray[np.float64]
_SETTLED, _UNDRAWN = 0, 1  # The kinds of item that are not estimated.


class HoursInterval(NamedTuple):
    estimate: float
    low: float
    high: float


class Survey:
    """A stratified estimate: items are split by what is believed of them, and each kind is sampled."""

    def __init__(self, checks: Sequence[tuple[Attempt, Positions, Bounds]]) -> None:
        queue = checks[0][0].queue
        # What the judge could not tell is not `certain` to pass, but it is `possible`.
        self.certain, self.believed, self.possible = (np.ones(len(queue), bool) for _ in range(3))
        judged, settled, expected, in_draw, reached, below_cut = (np.ones(len(queue), bool) for _ in range(6))
        ruled_out = np.zeros(len(queue), bool)
        for attempt, judgements, bounds in checks:
            asked, passed = judgements != UNASKED, attempt.passes(judgements)
            final = np.where(asked, passed, attempt.passes(attempt.answers))
            # An answer may sort the items only where the draw had no part in our having it.
            whole = asked & ~np.isin(bounds.strata, bounds.strata[~asked & (bounds.strata > 0)])
            self.certain &= passed
            self.believed &= final
            self.possible &= passed | ~asked | (judgements == NO_ANSWER)
            ruled_out |= whole & ~passed & (judgements != NO_ANSWER)
            judged &= asked
            settled &= whole
            expected &= np.where(whole, passed, attempt.passes(attempt.answers))
            in_draw &= whole | bounds.drawn
            reached &= whole | (bounds.strata > 0)
            below_cut &= whole | (bounds.strata > 1)
        self._known = judged | ~self.possible
        self._confirmed = self._known & np.logical_or.reduce([bounds.confirming for _, _, bounds in checks])
        self._kinds = np.select(
            [settled | ruled_out, ~reached], [_SETTLED, _UNDRAWN], 2 + expected + 2 * below_cut
        )
        self.unreached: Flags = (self._kinds == _UNDRAWN) & ~self._known
        """Only the referee speaks for these: no draw could have held them."""
        self._sample = np.zeros(len(queue), bool)
        for kind in range(2, 6):
            line = queue[self._kinds[queue] == kind]
            self._sample[line[: unbroken(in_draw[line])]] = True
        self.drawn: Flags = np.logical_and.reduce([bounds.drawn for _, _, bounds in checks])
        # A budgeted draw ends when it looks good, which an interval for a fixed size must allow for.
        self._caution = 4 if any(attempt.budgeted for attempt, _, _ in checks) else 1

    def passing(self, items: Positions, weights: Weights, risk: float) -> HoursInterval:
        """Estimate the weight of these items that passes every check. An item may be listed many times."""
        items, places = np.unique(items[weights > 0], return_inverse=True)
        weights = np.bincount(places, weights[weights > 0]).astype(float)
        parts = []
        for kind in np.unique(self._kinds[items]):
            within = self._kinds[items] == kind
            parts.append(self._of_one_kind(items[within], weights[within], risk / 2 / self._caution))
        estimates, lows, highs, sampled = np.reshape(parts, (-1, 4)).T

        def margin(gaps: Weights) -> float:
            """Add the margins of samples in squares, as chance errors partly cancel, and the rest plainly."""
            return float(math.hypot(*gaps[sampled > 0]) + gaps[sampled == 0].sum())

        total = float(estimates.sum())
        return HoursInterval(total, total - margin(estimates - lows), total + margin(highs - estimates))

    def _of_one_kind(
        self, items: Positions, weights: Weights, tail: float
    ) -> tuple[float, float, float, bool]:
        """Return an estimate, its low and high ends, and whether they rest on a sample."""
        sample, certain, possible = self._sample[items], self.certain[items], self.possible[items]
        least, most = weights[certain].sum(), weights[possible].sum()
        if not sample.any() or self._known[items].all():
            return weights[self.believed[items]].sum(), least, most, False
        low = max(least, _least_weight(weights, sample, certain, tail))
        high = min(most, weights.sum() - _least_weight(weights, sample, ~possible, tail))
        confirmed = self._confirmed[items]
        passing_share = np.average(certain[sample], weights=weights[sample])
        estimate = weights[confirmed & certain].sum() + weights[~confirmed].sum() * passing_share
        estimate = np.clip(estimate, least, most)
        return estimate, min(low, estimate), max(high, estimate), True


def _least_weight(weights: Weights, sample: Flags, marks: Flags, tail: float) -> float:
    """Return a lower bound on the marked weight. With equal weights it is the exact hypergeometric one.

    Otherwise all is counted in units of the heaviest item, as one of those may have escaped the draw.
    """
    unit = weights.max()
    hits, others = weights[sample & marks].sum() / unit, weights[sample & ~marks].sum() / unit
    rest = weights[~sample].sum() / unit
    size = math.ceil(rest - 1e-9)
    if not hits or not size:
        return float(hits * unit)
    # The beta-binomial law of the marked items among the rest.
    count = np.arange(size + 1)
    ways = -math.log(size + 1) - betaln(count + 1, size - count + 1)
    chances = np.exp(ways + betaln(hits + count, others + 1 + size - count) - betaln(hits, others + 1))
    return float(unit * (hits + rest * np.searchsorted(np.cumsum(chances), tail) / size))
