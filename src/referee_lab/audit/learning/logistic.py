"""A Bayesian logistic model, by Laplace's approximation, that also learns how far to trust each view."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from referee_lab.audit.learning.pca import Floats

_REFITS = 4
_PRIOR_WEIGHT = 2
"""A view's starting variance counts as so many well-determined weights."""
_SIGNAL_MEAN, _SIGNAL_VARIANCE = 0.5, 25


class Inputs(NamedTuple):
    """What the model knows of some clips."""

    features: Floats
    """(clip, feature)."""
    signals: Floats
    """(clip, answer, signal): what speaks for each answer. A signal has one weight, which is not negative."""


@dataclass(frozen=True)
class Logistic:
    """A fitted model, with the uncertainty of its weights."""

    weights: Floats
    """(feature, answer)."""
    signal_weights: Floats
    root: Floats
    """root @ root.T is the covariance of the weights that tell one answer from another."""
    evidence: float
    """The logarithm of the chance that this kind of model gave to the judgements."""

    @classmethod
    def fit(
        cls, inputs: Inputs, judgements: NDArray[np.intp], views: NDArray[np.intp], start: Floats
    ) -> "Logistic":
        """Fit the weights, and by MacKay's rule the prior variance of each view, from its `start`."""
        from scipy.linalg import solve_triangular

        answers, variances = inputs.signals.shape[1], start
        weights: Floats = np.zeros((len(views), answers))
        tied: Floats = np.full(inputs.signals.shape[2], _SIGNAL_MEAN)
        for _ in range(_REFITS):
            scale = np.sqrt(variances[views, None])
            scaled = Inputs(inputs.features * scale.T, inputs.signals)
            unit, tied, loss = _most_probable(scaled, judgements, weights / scale, tied)
            weights, chances = unit * scale, softmax(scaled.features @ unit + inputs.signals @ tied, axis=1)
            # One curvature serves all pairs of answers. With two answers it is exact.
            curvature = (1 - np.square(chances).sum(axis=1, keepdims=True)) / (2 * (answers - 1))
            precision = scaled.features.T @ (scaled.features * curvature) + np.eye(len(views))
            root = solve_triangular(np.linalg.cholesky(precision), np.eye(len(views)), lower=True).T
            determined = np.bincount(views, 1 - np.square(root).sum(axis=1)) * (answers - 1)
            squares = np.bincount(views, 2 * np.square(weights).sum(axis=1))
            variances = (squares + _PRIOR_WEIGHT * start) / (determined + _PRIOR_WEIGHT)
        evidence = (answers - 1) * np.log(np.diag(root)).sum() - loss
        return cls(weights.astype(np.float32), tied, (root * scale).astype(np.float32), evidence)

    def predict(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """Return the logits, and a temperature for them that is higher for a clip unlike those seen."""
        logits = inputs.features @ self.weights + inputs.signals @ self.signal_weights
        return logits, np.sqrt(
            1 + np.pi / 8 * np.square(inputs.features @ self.root).sum(axis=1, keepdims=True)
        )

    def acquire(self, features: Floats, doubts: Floats, count: int) -> list[int]:
        """Pick clips greedily by doubt and posterior variance. Each pick lowers the variance of its likes."""
        spreads = features @ self.root
        covariance, picked = (spreads @ spreads.T).astype(float), list[int]()
        for _ in range(min(count, len(features))):
            gain = np.diag(covariance) * doubts**2
            gain[picked] = -np.inf
            picked.append(best := int(gain.argmax()))
            covariance -= np.outer(covariance[best], covariance[best] / (covariance[best, best] + 8 / np.pi))
        return picked


def _most_probable(
    inputs: Inputs, judgements: NDArray[np.intp], weights: Floats, tied: Floats
) -> tuple[Floats, Floats, float]:
    """Find the most probable weights by L-BFGS, and their loss.

    The difference of two answers' weights has a standard normal prior.
    """
    from scipy.optimize import minimize

    given = judgements[:, None] == np.arange(weights.shape[1])

    def split(flat: Floats) -> tuple[Floats, Floats]:
        return flat[: weights.size].reshape(weights.shape), flat[weights.size :] ** 2

    def loss(flat: Floats) -> tuple[float, Floats]:
        own, shared = split(flat)
        chances = softmax(inputs.features @ own + inputs.signals @ shared, axis=1)
        pull = (shared - _SIGNAL_MEAN) / _SIGNAL_VARIANCE
        value = (
            -np.log(chances[given] + 1e-300).sum() + np.square(own).sum() + pull @ (shared - _SIGNAL_MEAN) / 2
        )
        slopes = inputs.features.T @ (chances - given) + 2 * own
        shared_slopes = np.tensordot(chances - given, inputs.signals, 2) + pull
        return value, np.append(slopes, 2 * flat[weights.size :] * shared_slopes)

    # The signals' weights are sought as squares, which needs no bounds.
    start = np.append(weights, np.sqrt(tied + 0.01))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80, "ftol": 1e-5})
    return *split(best.x), best.fun
