"""What an attempt promises."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache


@dataclass(frozen=True)
class Promises:
    """`confidence` is one check's: the caller has split the audit's over its checks."""

    max_error: float
    max_missed: float | None
    confidence: float

    @property
    def risk(self) -> float:
        return 1 - self.confidence


def allowed(share: float, count: int) -> int:
    """The most that are within this share of the count. In floating point, 0.29 of 100 would be 28."""
    exact = _as_typed(share)
    return int(count) * exact.numerator // exact.denominator


@lru_cache
def _as_typed(share: float) -> Fraction:
    return Fraction(str(share))
