"""Maps between an episode's frames and its times."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Times are written to the millisecond, and must find the same frames when they are read back.
ROUNDING = 0.0006
Times = NDArray[np.float64]


class FrameTimes(NamedTuple):
    """Says when an episode's frames play."""

    times: Times
    """When each frame starts, in seconds from the first, and then when the last one ends."""
    lead_in: float = 0.0
    """How long a player's clock has run before the first frame, as when the sound starts earlier."""


def tiles(times: Times, seconds: float) -> list[range]:
    """Divide the frames into back-to-back spans. A tail of under half a clip joins the last one."""
    count = max(1, math.floor(times[-1] / seconds + 0.5))
    edges = np.searchsorted(times[:-1], np.arange(count) * seconds - ROUNDING).tolist()
    return [range(first, stop) for first, stop in pairwise([*edges, len(times) - 1]) if stop > first]


def frames_between(times: Times, start: float, end: float) -> range:
    """Return the frames that start in the span or, if none does, the one that is on screen."""
    first, stop = np.searchsorted(times[:-1], np.array([start, end]) - ROUNDING).tolist()
    return range(first if stop > first else max(0, first - 1), max(stop, 1))


def spread(span: range, count: int) -> list[int]:
    """Pick evenly spaced frames from the first to the last, or all of them if the span has too few."""
    if count == 1:
        return [span[len(span) // 2]]
    return sorted({span[round(place * (len(span) - 1) / (count - 1))] for place in range(count)})
