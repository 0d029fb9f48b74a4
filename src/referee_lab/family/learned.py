"""The learned candidate: linear models on image features that predict gold, stored as plain numbers.

One model predicts a clip's true answer. Another predicts, for each answer, the referee's log-odds of
giving it, and is calibrated to the chance that it does so on every repeat.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel, JsonValue

from referee_lab.family.evals import EASY, HARD
from referee_lab.family.gold import Gold
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.runs import Run
from referee_lab.stats import group_numbers
from referee_lab.storage.files import replacing, write_text
from referee_lab.storage.paths import DEV_FEATURES, Results, learned_name

Floats = NDArray[np.floating[Any]]
_ENCODER_CELLS = (17, 10)
"""The encoder's rows at each depth: its class token, then the cells of a grid."""
_PENALTIES = 10.0 ** np.arange(1, 6.5, 0.5)
_FOLDS = 5
_SUREST = 0.995  # So that a few near-certain clips do not steer a regression on log-odds.
_LEAST_VARIANCE = 1e-4


class LinearModel(BaseModel):
    weights: list[float]
    bias: float

    def __call__(self, features: Floats) -> Floats:
        return np.asarray(features.astype(np.float64) @ np.array(self.weights) + self.bias)

    def scaled(self, slope: float, intercept: float = 0) -> "LinearModel":
        return LinearModel(
            weights=[weight * slope for weight in self.weights], bias=self.bias * slope + intercept
        )


class LearnedCandidate(BaseModel):
    """learned/NAME.json. Both lists have a model for each answer that train holds."""

    answers: list[str]
    is_true: list[LinearModel]
    is_easy_if_true: list[LinearModel]
    trained_on: int
    encoder: dict[str, JsonValue] = {}
    dev_clips: list[str] = []
    """The rows of the stored features."""

    def chance_of_easy(self, features: Floats) -> Floats:
        """Average the chance that every repeat is right over the possible true answers."""
        is_true = scipy.special.softmax([model(features) for model in self.is_true], axis=0)
        is_easy = scipy.special.expit([model(features) for model in self.is_easy_if_true])
        return np.asarray((is_true * is_easy).sum(axis=0))


@dataclass(frozen=True)
class TrainingClips:
    """Each has an entry for every training clip with gold."""

    features: Floats
    episodes: Sequence[Hashable]
    truth: Sequence[str]
    gold: Sequence[Gold]
    p_easy: Sequence[float | None]


def training_clips(
    clips: Mapping[str, Clip], features: Floats, gold: Sequence[Gold], p_easy: Mapping[str, float | None]
) -> TrainingClips:
    """Pick the clips that have gold. `features` has a row for each of `clips`."""
    rows = {clip: row for row, clip in enumerate(clips)}
    return TrainingClips(
        features=features[[rows[row.id] for row in gold]],
        episodes=[clips[row.id].episode for row in gold],
        truth=[str(clips[row.id].answer) for row in gold],
        gold=gold,
        p_easy=[p_easy[row.id] for row in gold],
    )


def clip_vector(depths: Sequence[Floats]) -> NDArray[np.float16]:
    """Reduce a clip's encoder grids to each depth's class token and mean cell, over its keyframes."""
    parts = []
    for keyframes, rows in zip(depths, _ENCODER_CELLS, strict=True):
        tokens = keyframes.mean(axis=0).reshape(rows, -1)
        parts += [tokens[0], tokens[1:].mean(axis=0)]
    return np.concatenate(parts).astype(np.float16)


def fit_candidate(train: TrainingClips, answers: Sequence[str]) -> LearnedCandidate:
    """Fit ridge regressions, and calibrate them on episodes that they have not seen."""
    truth = np.array(train.truth)
    easy, log_odds = np.array([_targets(*pair) for pair in zip(train.gold, train.p_easy, strict=True)]).T
    features, episodes = train.features.astype(np.float64), group_numbers(train.episodes)
    held = [answer for answer in answers if answer in truth]
    own = np.array([truth == answer for answer in held]).T

    if len(answers) == 2:  # The referee's chance of one answer then gives that of the other.
        says = np.where(own, log_odds[:, None], -log_odds[:, None])
        referee_says, unseen_says = _ridges(features, says, episodes)
        unseen_log_odds = unseen_says[own]
    else:
        referee_says, unseen_log_odds = [], np.zeros(len(truth))
        for rows in own.T:
            [model], unseen_says = _ridges(features[rows], log_odds[rows, None], episodes[rows])
            referee_says.append(model)
            unseen_log_odds[rows] = unseen_says[:, 0]
    slope, intercept = _platt_scaling(unseen_log_odds, easy)

    indicators, unseen_own = _ridges(features, own.astype(float), episodes)
    # With this scale, a softmax of regressions on 0 and 1 is the posterior under Gaussian errors.
    variance = max(float(np.mean((unseen_own - own) ** 2)), _LEAST_VARIANCE)
    return LearnedCandidate(
        answers=held,
        is_true=[model.scaled(1 / (2 * variance)) for model in indicators],
        is_easy_if_true=[model.scaled(slope, intercept) for model in referee_says],
        trained_on=len(truth),
    )


def _targets(gold: Gold, p_easy: float | None) -> tuple[float, float]:
    """Return a clip's chance of being easy, and the log-odds that one repeat is right."""
    if p_easy is None:
        easy, right = float(gold.gold == EASY), (gold.correct + 0.5) / (gold.repeats + 1)
    else:
        easy, right = p_easy, p_easy ** (1 / gold.repeats)
    return easy, scipy.special.logit(np.clip(right, 1 - _SUREST, _SUREST))


def _platt_scaling(scores: Floats, chances: Floats) -> tuple[float, float]:
    """Return the slope and intercept of a logistic regression of `chances` on `scores`."""
    from sklearn.linear_model import LogisticRegression

    # Each clip is both outcomes, weighted. The weights stay off zero, so that one outcome alone still fits.
    chances = np.clip(chances, 1 - _SUREST, _SUREST)
    fitted = LogisticRegression().fit(
        np.tile(scores, 2)[:, None], np.repeat([1, 0], len(scores)), np.concatenate([chances, 1 - chances])
    )
    return float(fitted.coef_[0, 0]), float(fitted.intercept_[0])


def _ridges(
    features: Floats, targets: Floats, episodes: NDArray[np.intp]
) -> tuple[list[LinearModel], Floats]:
    """Fit a model for each column of `targets`, choosing its penalty by cross-validation over episodes.

    Also return the models' out-of-fold predictions.
    """
    from sklearn.linear_model import Ridge

    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard, count = (features - mean) / scale, targets.shape[1]
    # A column for each target and penalty, so that they all share one singular value decomposition.
    columns = np.repeat(targets, len(_PENALTIES), axis=1)
    ridge = Ridge(np.tile(_PENALTIES, count), solver="svd")
    groups = group_numbers(episodes.tolist()) if len(set(episodes)) > 1 else np.arange(len(targets))
    folds, predicted = groups % _FOLDS, columns.copy()
    for fold in np.unique(folds) if len(targets) > 1 else []:
        unseen = folds == fold
        predicted[unseen] = ridge.fit(standard[~unseen], columns[~unseen]).predict(standard[unseen])
    errors = ((predicted - columns) ** 2).sum(axis=0)
    best = errors.reshape(count, -1).argmin(axis=1) + len(_PENALTIES) * np.arange(count)
    ridge.fit(standard, columns)
    weights = ridge.coef_[best] / scale
    biases = ridge.intercept_[best] - weights @ mean
    models = [LinearModel(weights=row.tolist(), bias=bias) for row, bias in zip(weights, biases, strict=True)]
    return models, predicted[:, best]


def save_candidates(out: Results[Path], names: Iterable[str], fitted: LearnedCandidate, dev: Floats) -> None:
    """Write the weights and dev's features, from which the predictions follow with no encoder."""
    for name in names:
        write_text(out / learned_name(name), fitted.model_dump_json() + "\n")
    with replacing(out / DEV_FEATURES, "wb") as file:
        np.save(file, dev)


def learned_runs(results: Results[Any], name: str, gold: Mapping[str, str]) -> list[Run]:
    """Return a stored candidate's predictions for the clips with gold, in the form of a model's replies."""
    fitted = LearnedCandidate.model_validate_json((results / learned_name(name)).read_bytes())
    stored: Traversable = results / DEV_FEATURES
    chances = fitted.chance_of_easy(np.load(io.BytesIO(stored.read_bytes())))
    runs = []
    for clip, easy in zip(fitted.dev_clips, chances.round(6).tolist(), strict=True):
        if clip in gold:
            said = EASY if easy > 0.5 else HARD
            runs.append(
                Run(clip, 0, said, said, said == gold[clip], None, {EASY: easy, HARD: round(1 - easy, 6)})
            )
    return runs


def accuracy_from_the_truth(train: Iterable[tuple[str, str]], dev: Sequence[tuple[str, str]]) -> float:
    """Score the rule that knows only a clip's true answer. Both splits are pairs of truth and gold."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for truth, gold in train:
        counts[truth][gold] += 1
    return sum(gold == max((HARD, EASY), key=counts[truth].__getitem__) for truth, gold in dev) / len(dev)
