"""The one learner of the study's routers: linear models, chosen and calibrated on unseen episodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from referee_lab.stats import Flags, Floats, Integers

Features = NDArray[np.floating[Any]]
FOLDS = 5
PENALTIES = 10.0 ** np.arange(-2.5, 3.1, 0.5)
"""For each feature, since every one is scaled to a variance of 1."""
_LEAST_SPREAD = 1e-6
_DIGITS = 9


class LinearModel(BaseModel):
    """A row of weights and a bias for each output, with any scaling of the features folded in."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    weights: list[list[float]]
    bias: list[float]

    @classmethod
    def of(cls, weights: Features, bias: Features) -> "LinearModel":
        return cls(weights=weights.round(_DIGITS).tolist(), bias=bias.round(_DIGITS).tolist())

    def __call__(self, features: Features) -> Floats:
        return np.asarray(features @ np.array(self.weights, dtype=features.dtype).T + np.array(self.bias))

    def chances(self, features: Features) -> Floats:
        """Return the softmax of the outputs: each class's chance."""
        return np.asarray(scipy.special.softmax(self(features), axis=1))

    def after(self, first: "LinearModel") -> "LinearModel":
        """Return the one model that applies this one to the outputs of `first`."""
        weights = np.array(self.weights)
        return LinearModel.of(weights @ np.array(first.weights), weights @ np.array(first.bias) + self.bias)


def folds(episodes: Integers) -> Iterator[tuple[Flags, Flags]]:
    """Yield training and held-out rows, with no episode on both sides."""
    names, place = np.unique(episodes, return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(names))[place] % FOLDS
    return ((fold != number, fold == number) for number in np.unique(fold))


def fit_classes(features: Features, chances: Floats, episodes: Integers) -> tuple[LinearModel, Floats]:
    """Fit a model of each class's chance on many features. `chances` has a column for each class.

    It is a ridge regression for each class, which is then calibrated on its predictions for unseen
    episodes. Also return each row's chances by those predictions.
    """
    ridges, unseen = fit_ridges(features, chances, episodes)
    calibration = fit_logistic(unseen, chances, raising=np.eye(chances.shape[1], dtype=bool))
    return calibration.after(ridges), calibration.chances(unseen)


def fit_logistic(features: Features, chances: Floats, raising: Flags | None = None) -> LinearModel:
    """Fit a multinomial logistic regression of `chances`, a column for each class, on a few features.

    `raising` says, for each class and feature, whether the weight may be above 0. It is then never below.
    A prediction out of fold needs that: where it knows nothing, it runs against the truth.
    """
    classes = chances.shape[1]
    mean, spread = _scaling(features)
    standard = (features - mean) / spread
    # Half a clip of each class keeps the bias finite where a class is absent.
    targets = chances + (0.5 - 0.5 * classes * chances) / (len(chances) + 0.5 * classes)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights, bias = flat[:-classes].reshape(classes, -1), flat[-classes:]
        logs = scipy.special.log_softmax(standard @ weights.T + bias, axis=1)
        misses = np.exp(logs) - targets
        gradient = np.append(misses.T @ standard + weights, misses.sum(axis=0))
        return float((weights**2).sum() / 2 - (targets * logs).sum()), gradient

    bounds = None
    if raising is not None:
        bounds = [*((0, None if free else 0) for free in raising.ravel()), *[(None, None)] * classes]
    start = np.zeros(classes * (features.shape[1] + 1))
    fitted = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = fitted[:-classes].reshape(classes, -1) / spread
    return LinearModel.of(weights, fitted[-classes:] - weights @ mean)


def fit_ridges(features: Features, targets: Floats, episodes: Integers) -> tuple[LinearModel, Floats]:
    """Fit a ridge regression for each column of `targets`, with the best penalty for unseen episodes.

    Also return each row's predictions from the fold that did not see it.
    """
    mean, spread = _scaling(features)
    standard = (features - mean) / spread
    groups = episodes if len(np.unique(episodes)) > 1 else np.arange(len(targets))
    unseen = np.tile(targets.mean(axis=0), (len(PENALTIES), len(targets), 1))
    for train, held in folds(groups) if len(targets) > 1 else []:
        weights, biases = _ridge_path(standard[train], targets[train])
        unseen[:, held] = standard[held] @ weights + biases[:, None]
    best, columns = ((unseen - targets) ** 2).sum(axis=1).argmin(axis=0), np.arange(targets.shape[1])
    weights, biases = _ridge_path(standard, targets)
    scaled = weights[best, :, columns] / spread
    return LinearModel.of(scaled, biases[best, columns] - scaled @ mean), unseen[best, :, columns].T


def _ridge_path(features: Features, targets: Floats) -> tuple[Floats, Floats]:
    """Return the weights and biases for every penalty, from one decomposition of the smaller Gram matrix."""
    centre, level = features.mean(axis=0), targets.mean(axis=0)
    centred, is_wide = features - centre, features.shape[1] > len(features)
    values, vectors = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    rotated = vectors.T @ (targets - level if is_wide else centred.T @ (targets - level))
    solved = vectors @ (rotated / (values + features.shape[1] * PENALTIES[:, None])[:, :, None])
    weights = centred.T @ solved if is_wide else solved
    return weights, level - centre @ weights


def _scaling(features: Features) -> tuple[Floats, Floats]:
    """Return each feature's mean and spread. One that never varies gets an infinite spread: no weight."""
    if not len(features):
        return np.zeros(features.shape[1]), np.full(features.shape[1], np.inf)
    spread = features.std(axis=0, dtype=np.float64)
    return features.mean(axis=0, dtype=np.float64), np.where(spread > _LEAST_SPREAD, spread, np.inf)
