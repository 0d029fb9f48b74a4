"""What an attempt promises, and how many errors and missed defects that allows."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

DEFAULT_MISSED_SHARE = Fraction(1, 3)
"""Of a check's defects, so many may pass by default."""
DEFAULT_MISSED_FLOOR = 0.02
"""Or this share of its clips, if that is more. Without it, clean footage would have to be judged whole."""


@dataclass(frozen=True)
class Promises:
    """`confidence` is one check's: the caller has split the audit's over its checks."""

    max_error: float
    max_missed: float | None
    confidence: float
    default_missed: bool = False
    """Whether the default promise on missed defects stands in for a `max_missed`."""

    @classmethod
    def for_check(cls, max_error: float, max_missed: float | None, confidence: float) -> "Promises":
        """Read a check's settings: no `max_missed` means the default promise, and 1 means none."""
        if max_missed is None:
            return cls(max_error, None, confidence, default_missed=True)
        return cls(max_error, None if max_missed == 1 else max_missed, confidence)

    @property
    def risk(self) -> float:
        return 1 - self.confidence

    @property
    def limits_misses(self) -> bool:
        """Whether anything is promised of missed defects, so that it matters which answers pass."""
        return self.default_missed or self.max_missed is not None

    def allowed_misses(self, defects: int, clips: int) -> int:
        """Return how many defects may pass, in a pool that holds this many."""
        if self.max_missed is not None:
            return allowed(self.max_missed, defects)
        if self.default_missed:
            return max(int(DEFAULT_MISSED_SHARE * defects), allowed(DEFAULT_MISSED_FLOOR, clips))
        return clips

    def needs_miss_test(self, defects: int, clips: int) -> bool:
        """Tell whether misses need a test of their own, in a pool known to hold this many defects.

        A miss is an error, so with enough defects the promise on errors implies the default one.
        """
        if self.default_missed:
            return self.allowed_misses(defects, clips) < allowed(self.max_error, clips)
        return self.max_missed is not None


def allowed(share: float, count: int) -> int:
    """Return the most that are within this share of the count. In floating point, 0.29 of 100 would be 28."""
    exact = _as_typed(share)
    return int(count) * exact.numerator // exact.denominator


@lru_cache
def _as_typed(share: float) -> Fraction:
    return Fraction(str(share))
