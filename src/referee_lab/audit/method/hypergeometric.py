"""What a draw without replacement says about the number of marked clips in the set that it came from."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, gammaln

from referee_lab.audit.method.ranking import Flags

# A chance can equal its level exactly, as 1/20 does. It then fails on every machine, whatever the rounding.
_MARGIN = 1e-6


class BetaPrior(NamedTuple):
    """A Beta(a, b) guess at the marked share, made before the draw. A bad one costs answers, not validity."""

    a: float
    b: float


ANY_SHARE = BetaPrior(1, 1)


def well_below(share: float) -> BetaPrior:
    """Return a prior that favours the shares that a few hundred answers can tell from this one."""
    return BetaPrior(3.5, 3.5 / (0.17 * min(share, 1)) - 3.5)


def _log_falling(start: ArrayLike, steps: ArrayLike) -> NDArray[np.float64]:
    """Return the log of the falling factorial start (start - 1) ..., which has `steps` factors."""
    return np.asarray(gammaln(np.add(start, 1)) - gammaln(np.maximum(np.subtract(start, steps), -1) + 1))


def _log_chance(size: ArrayLike, marked: ArrayLike, drawn: ArrayLike, hits: ArrayLike) -> NDArray[np.float64]:
    """Return the log chance of one given sequence of `drawn` clips, `hits` of them marked."""
    unmarked = _log_falling(np.subtract(size, marked), np.subtract(drawn, hits))
    return _log_falling(marked, hits) + unmarked - _log_falling(size, drawn)


def rules_out(size: ArrayLike, marked: ArrayLike, drawn: int, hits: int, level: float) -> bool:
    """Tell whether the hypergeometric chance of at most `hits` is under `level`, for each set given."""
    count = np.arange(min(hits, drawn) + 1)
    orders = _log_falling(drawn, count) - gammaln(count + 1)
    sizes, marks = np.reshape(size, (-1, 1)), np.reshape(marked, (-1, 1))
    possible = marks <= sizes
    chances = np.exp(orders + _log_chance(sizes, np.minimum(marks, sizes), drawn, count)) * possible
    return bool(chances.sum(axis=1).max() <= level * (1 - _MARGIN))


def evidence(
    size: int, marked: int, drawn: ArrayLike, hits: ArrayLike, prior: BetaPrior
) -> NDArray[np.float64]:
    """Return the log e-value against `marked` or more: the prior's likelihood over the likeliest such."""
    drawn, hits = np.asarray(drawn), np.asarray(hits)
    if marked > size:
        return np.full(drawn.shape, np.inf)
    guess = betaln(prior.a + hits, prior.b + drawn - hits) - betaln(prior.a, prior.b)
    falls_from_here = hits * (size + 1) <= drawn * (marked + 1)
    return np.where(falls_from_here, guess - _log_chance(size, marked, drawn, hits), -np.inf)


def evidence_needed(level: float) -> float:
    """Return the log e-value that a true null reaches with chance at most `level` (Ville's inequality)."""
    return _MARGIN - math.log(level)


def plausible_counts(size: int, drawn: int, hits: int, level: float) -> NDArray[np.intp]:
    """Return the numbers of marked clips that the draw leaves open, however its length was chosen."""

    def most(found: int) -> int:
        def excess(marked: int) -> float:
            return float(evidence(size, marked + 1, drawn, found, ANY_SHARE))

        return bisect_left(range(size - drawn + found), evidence_needed(level), found, key=excess)

    # The prior is symmetric, so both ends rest on one event.
    return np.arange(size - most(drawn - hits), most(hits) + 1)


class ConfidenceSequence:
    """Clips drawn one by one from a set of `size`. Its conclusions hold wherever the draw was stopped."""

    def __init__(self, size: int, marks: Flags, prior: BetaPrior) -> None:
        self.size, self.prior = size, prior
        # Evidence peaks just before each marked clip, and at the end.
        self._drawn = np.append(np.flatnonzero(marks), len(marks))
        self._hits = np.arange(len(self._drawn))

    def shows_at_most(self, marked: int, level: float) -> bool:
        """Tell whether the draw rules out, at this level, that more than `marked` clips are marked."""
        peaks = evidence(self.size, marked + 1, self._drawn, self._hits, self.prior)
        return bool(peaks.max() >= evidence_needed(level))

    def most(self, level: float) -> int:
        """Return an upper bound on the marked clips of the set, those in the sample included."""
        least = int(self._hits[-1])
        return bisect_left(range(self.size), True, least, key=lambda most: self.shows_at_most(most, level))
