"""The stopping rule: whether more training would pay. It is a guess, and no promise rests on it.

The clips that teach most are the doubtful ones, which the judge would have to answer anyway. So training
is free while it takes those, and has to earn its cost once it takes clips that would be accepted.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv

from referee_lab.audit.learning.pca import Floats
from referee_lab.audit.method.checkpoints import Checkpoint, most_spare, plan_checkpoints
from referee_lab.audit.method.default_missed import plan_joint_checkpoints
from referee_lab.audit.method.promises import Promises, allowed

_DRAW_QUANTILES = np.linspace(0.05, 0.95, 10)
"""The cost is averaged over draws from the unlucky to the lucky."""
_LEARNING_RATE = 0.5
"""The errors are taken to fall as this power of the training answers."""
_MISSES_USED = 0.4
"""About this share of the misses that are allowed can be certified."""
_DEFECTS_SHOWN = 0.7
"""About this share of the defects can be shown to be there."""


class CostForecast:
    """What the rest of an audit would cost, from a uniform sample of the unasked clips."""

    def __init__(
        self, errors: Floats, misses: Floats, defects: float, unasked: int, clips: int, promises: Promises
    ) -> None:
        """Take each clip's chance of a wrong answer (`errors`) and of passing a defect (`misses`)."""
        order = np.argsort(errors)
        self._places = np.linspace(0, unasked, len(errors) + 1)
        self._errors, self._misses = (
            np.append(0, chances[order].cumsum()) * unasked / len(errors) for chances in (errors, misses)
        )
        self._unasked = unasked
        self._misses_below: Floats | float | None = None
        checkpoints, shown = plan_checkpoints(unasked, clips, promises), int(_DEFECTS_SHOWN * defects)
        if promises.max_missed is not None:
            self._misses_below = _MISSES_USED * promises.max_missed * defects
        elif promises.needs_miss_test(shown, clips):
            joint = plan_joint_checkpoints(unasked, clips, promises)
            most_errors, most_misses = (
                allowed(promises.max_error, clips),
                promises.allowed_misses(shown, clips),
            )
            checkpoints = tuple(
                Checkpoint(size, most_spare(unasked, most_errors, size, level)) for size, level, _ in joint
            )
            self._misses_below = self._below_cut(
                [Checkpoint(size, most_spare(unasked, most_misses, size, level)) for size, _, level in joint]
            )
        self._draws = np.array([[max(1, checkpoint.size)] for checkpoint in checkpoints])
        self._errors_below = self._below_cut(checkpoints)

    def _below_cut(self, checkpoints: Sequence[Checkpoint]) -> Floats:
        """Return quantiles of the marked clips below each cut, by the gamma law of waiting times."""
        sizes, spares = np.array(checkpoints).T[:, :, None]
        drawn_below = np.nan_to_num(gammaincinv(spares + 1, _DRAW_QUANTILES))
        return np.asarray(drawn_below * self._unasked / np.maximum(1, sizes))

    def cost(self, trained: int, more: int) -> float:
        """Forecast the answers to come, if `more` of the most doubtful clips train the referee first."""
        left, gain = self._unasked - more, (1 + more / max(1, trained)) ** _LEARNING_RATE
        trusted = np.interp(self._errors_below * gain, self._errors, self._places)
        if self._misses_below is not None:
            trusted = np.minimum(trusted, np.interp(self._misses_below * gain, self._misses, self._places))
        # The draw shrinks more slowly than the pool does, so it takes a larger share of the trusted clips.
        drawn = np.minimum(1, self._draws / np.sqrt(self._unasked * max(1, left)))
        accepted = np.minimum(trusted, left) * (1 - drawn)
        return float(self._unasked - accepted.max(axis=0).mean())

    def best_training(self, trained: int, least: int, most: int) -> int:
        """Return the further training that makes the audit cheapest: none, or from `least` to `most`."""
        options = [0, *np.geomspace(least, most, 12).round().astype(int).tolist()]
        return min(options, key=lambda more: self.cost(trained, more))
