"""The learned router: from a clip's image features to the chance that it is hard.

One model gives the chance of each true answer. Given an answer, the chance of hard blends two regressions.
One is of the referee's log-odds for that answer, which suits a referee that is swayed by what it sees. The
other is of its log-odds of being right, which suits one that fails on a cue whatever the answer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from referee_lab.family.linear import Features, LinearModel, fit_classes, fit_logistic, fit_ridges
from referee_lab.family.scores import GoldClips
from referee_lab.stats import Floats

_ENCODER_CELLS = (17, 10)
"""The encoder's rows at each depth: its class token, then the cells of a grid."""
_SUREST = 0.995  # So that a few near-certain clips do not steer a regression on log-odds.
_DIGITS = 6


class LearnedRouter(BaseModel):
    """Both models have an output for each true answer that train holds."""

    model_config = ConfigDict(extra="forbid")
    answers: list[str]
    is_true: LinearModel
    is_hard_if_true: LinearModel
    trained_on: int

    def chance_of_hard(self, features: Features) -> Floats:
        """Average the chance of hard over the possible true answers."""
        exact = features.astype(np.float64)
        chances = self.is_true.chances(exact) * scipy.special.expit(self.is_hard_if_true(exact))
        return np.asarray(chances.sum(axis=1).round(_DIGITS))


def clip_vector(depths: Sequence[NDArray[np.floating[Any]]]) -> NDArray[np.float16]:
    """Reduce a clip's encoder grids to each depth's class token and mean cell, over its keyframes."""
    parts = []
    for keyframes, rows in zip(depths, _ENCODER_CELLS, strict=True):
        tokens = keyframes.mean(axis=0).reshape(rows, -1)
        parts += [tokens[0], tokens[1:].mean(axis=0)]
    return np.concatenate(parts).astype(np.float16)


def fit_router(
    features: Features, train: GoldClips, answer_count: int
) -> tuple[LearnedRouter, LearnedRouter]:
    """Fit the learned router, and `question only`, which gives each true answer its share of hard clips."""
    features, answers = features.astype(np.float64), np.unique(train.truth)
    own = train.truth[:, None] == answers
    hard, log_odds = _targets(train)
    is_true, _ = fit_classes(features, own.astype(float), train.episodes)

    # What the true answer tells is left to its own weights in the blend.
    beyond_the_answer = log_odds - own @ (log_odds @ own / own.sum(axis=0))
    whatever, unseen_whatever = fit_ridges(features, -beyond_the_answer[:, None], train.episodes)
    by_answer, unseen_by_answer = _regress_by_answer(features, -log_odds, own, train, answer_count)
    opinions = np.column_stack([unseen_whatever, unseen_by_answer, own])
    raising = np.array([[False], [True]]).repeat(opinions.shape[1], axis=1)
    blend = fit_logistic(opinions, np.column_stack([1 - hard, hard]), raising)
    (first, second, *by_truth), bias = blend.weights[1], blend.bias[1] - blend.bias[0]
    is_hard = LinearModel.of(
        first * np.array(whatever.weights) + second * np.array(by_answer.weights),
        first * np.array(whatever.bias) + second * np.array(by_answer.bias) + by_truth + bias,
    )
    shares = (hard @ own + 0.5) / (own.sum(axis=0) + 1)
    by_share = LinearModel.of(np.zeros((len(answers), features.shape[1])), scipy.special.logit(shares))
    router = LearnedRouter(
        answers=answers.tolist(), is_true=is_true, is_hard_if_true=is_hard, trained_on=len(train)
    )
    return router, router.model_copy(update={"is_hard_if_true": by_share})


def _targets(train: GoldClips) -> tuple[Floats, Floats]:
    """Return each clip's chance of being hard, and the log-odds that one repeat is right."""
    correct, repeats = np.array([(row.correct, row.repeats) for row in train.gold]).T
    is_known = ~np.isnan(train.p_easy)
    right = np.where(is_known, train.p_easy ** (1 / repeats), (correct + 0.5) / (repeats + 1))
    hard = np.where(is_known, 1 - train.p_easy, train.hard)
    return hard, scipy.special.logit(np.clip(right, 1 - _SUREST, _SUREST))


def _regress_by_answer(
    features: Floats, target: Floats, own: NDArray[np.bool_], train: GoldClips, answer_count: int
) -> tuple[LinearModel, Floats]:
    """Predict the target for each true answer. Also return each clip's unseen prediction for its own."""
    if answer_count == 2:  # What draws the referee to one answer draws it from the other.
        model, unseen = fit_ridges(features, np.where(own, target[:, None], -target[:, None]), train.episodes)
        return model, unseen[own]
    weights, biases, unseen = list[list[float]](), list[float](), np.zeros(len(target))
    for rows in own.T:
        model, predicted = fit_ridges(features[rows], target[rows, None], train.episodes[rows])
        weights, biases, unseen[rows] = weights + model.weights, biases + model.bias, predicted[:, 0]
    return LinearModel(weights=weights, bias=biases), unseen
