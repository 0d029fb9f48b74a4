"""Curves over a router's scores. There is one point per distinct score, so ties are never split by luck."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from referee_lab.stats import Floats


def _running_totals(scores: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """Count the clips and sum their values, from the lowest score up."""
    _, level, counts = np.unique(np.asarray(scores, dtype=float), return_inverse=True, return_counts=True)
    return np.cumsum(counts).astype(float), np.cumsum(np.bincount(level, np.asarray(values, dtype=float)))


def risk_coverage(scores: ArrayLike, errors: ArrayLike) -> tuple[Floats, Floats]:
    """Return the share accepted at each score, and the error rate among those."""
    accepted, wrong = _running_totals(scores, errors)
    return accepted / accepted[-1], wrong / accepted


def aurc(scores: ArrayLike, errors: ArrayLike) -> float:
    """Return the mean error rate over all coverages, with tied clips taken in random order."""
    accepted, wrong = _running_totals(scores, errors)
    every = np.arange(1, accepted[-1] + 1)
    return float((np.interp(every, np.r_[0, accepted], np.r_[0, wrong]) / every).mean())


def calibration(chances: Floats, outcomes: ArrayLike, bins: int = 5) -> list[tuple[float, float, int]]:
    """Return the mean stated chance, the observed share and the count of each bin that is not empty."""
    happened, place = np.asarray(outcomes, dtype=float), np.minimum((chances * bins).astype(int), bins - 1)
    members = (place == number for number in np.unique(place))
    return [(float(chances[m].mean()), float(happened[m].mean()), int(m.sum())) for m in members]


def calibration_error(chances: Floats, outcomes: ArrayLike) -> float:
    """Return the mean gap between the stated chance and the observed share, over the bins."""
    return sum(abs(stated - seen) * count for stated, seen, count in calibration(chances, outcomes)) / len(
        chances
    )


@dataclass(frozen=True)
class Cascade:
    """The share of right answers at each share escalated, from the highest score down."""

    escalated: Floats
    quality: Floats

    @classmethod
    def of(cls, scores: ArrayLike, weak_correct: ArrayLike, strong_correct: ArrayLike) -> "Cascade":
        weak, strong = np.asarray(weak_correct, dtype=float), np.asarray(strong_correct, dtype=float)
        count, gain = _running_totals(-np.asarray(scores, dtype=float), strong - weak)
        return cls(np.r_[0, count] / len(weak), (weak.sum() + np.r_[0, gain]) / len(weak))

    @property
    def _recovered(self) -> Floats | None:
        """PGR, which means nothing unless the strong model is the better one."""
        gap = self.quality[-1] - self.quality[0]
        return (self.quality - self.quality[0]) / gap if gap > 0 else None

    @property
    def apgr(self) -> float | None:
        return None if self._recovered is None else float(np.trapezoid(self._recovered, self.escalated))

    def cpt(self, target: float) -> float | None:
        """Return the share escalated at which PGR first reaches the target."""
        if (recovered := self._recovered) is None:
            return None
        reached = int(np.argmax(recovered >= target - 1e-12))
        step = slice(reached - 1, reached + 1)
        return float(np.interp(target, recovered[step], self.escalated[step]))
