"""Whether footage still looks like the sample that a router was certified on."""

import numpy as np
import scipy

from referee_lab.routing.signals import Signals
from referee_lab.stats import Floats, Integers

_KEPT = 1000
_FALSE_ALARMS = 0.01
# With thousands of episodes, differences too small to matter become significant.
_SMALLEST_SHIFT = 0.1


def drift_reference(signals: Signals, scores: Floats | None, episodes: Integers) -> dict[str, list[float]]:
    """Sample each measure from one random clip per episode, so that the values are independent."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(episodes))
    rows = rng.permutation(order[np.unique(episodes[order], return_index=True)[1]])[:_KEPT]
    measures = {
        "brightness": signals.image[:, 0],
        "sharpness": signals.image[:, 1],
        "the router's score": None if scores is None else np.minimum(scores, 2.0),
        "the referee's answer": signals.answer,
    }
    return {name: sorted(map(float, values[rows])) for name, values in measures.items() if values is not None}


def drifted(reference: dict[str, list[float]], now: dict[str, list[float]]) -> list[str]:
    """Name the measures that have shifted, by a two-sample Kolmogorov-Smirnov test."""
    found = []
    for name, values in now.items():
        if values and reference.get(name):
            test = scipy.stats.ks_2samp(reference[name], values)
            if test.pvalue < _FALSE_ALARMS / len(now) and test.statistic >= _SMALLEST_SHIFT:
                found.append(f"{name} (Kolmogorov-Smirnov distance {test.statistic:.2f})")
    return found
