"""Active learning of a referee from the judge's answers, on arrays, with the same result each time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from referee_lab.audit.learning.logistic import Inputs, Logistic
from referee_lab.audit.learning.pca import Components, Floats
from referee_lab.audit.learning.stopping import CostForecast
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Promises, fewest_answers
from referee_lab.audit.readings import Readings

Positions = NDArray[np.intp]
FIRST_ROUND, LATER_ROUND, MOST_TRAINING = 20, 10, 1000
ROUND_GROWTH = 0.15
_BUDGET_SHARE = 1 / 3
_MOST_FITTED = 2000
_LOOKED_AT = 10_000
"""A round looks at a sample of so many clips, so that it takes no longer in a larger pool."""
_SHORTLIST = 4
_SHARPEN_FROM, _MOST_SHARPENING = 35, 1.5
_WIDE_PRIOR, _NARROW_PRIOR = 300.0, 0.3
"""The variance that features add to the logits, if they tell the answers apart and if they do not."""


class Examples(NamedTuple):
    """Clips that earlier audits judged: their components in today's terms, and places among the answers."""

    components: Floats
    judgements: Positions


@dataclass(frozen=True)
class TrainingSet:
    """All that learning knows of one check. Arrays have an entry for each of its clips."""

    rows: Positions
    """Each clip's row among the components."""
    judgements: Positions
    passing: NDArray[np.bool_]
    """An entry per answer."""
    readings: Readings | None
    earlier: Examples | None
    promises: Promises
    budget_left: int | None
    seed: int


@dataclass(frozen=True)
class MoreAnswers:
    """The next round of training."""

    positions: Positions
    """Unasked clips, at least one and within the budget. All are answered before the next step."""
    expected: int
    """About how many answers training will still take, these included."""


@dataclass(frozen=True)
class Learned:
    """A trained referee, with its answer and its doubt for every clip."""

    answers: Positions
    scores: NDArray[np.float64]
    referee: Mapping[str, NDArray[Any]]
    """The model as plain arrays. It is stored with the attempt, beside the encoder's identity."""


def learn(components: Components, training: TrainingSet) -> MoreAnswers | Learned:
    """Return the next round of training, or the referee once more training would not pay."""
    unasked = np.flatnonzero(training.judgements == UNASKED)
    asked = len(training.judgements) - len(unasked)
    room = min(len(unasked), _allowance(training, asked))
    rng = np.random.default_rng([training.seed, asked])
    sample = rng.permutation(unasked)[:_LOOKED_AT]
    if room > 0 and asked < FIRST_ROUND and not training.earlier:
        return MoreAnswers(sample[: min(room, FIRST_ROUND - asked)], min(room, 4 * FIRST_ROUND))
    referee = _Referee(components, training, rng)
    if room <= 0:
        return referee.frozen()
    inputs = referee.inputs(sample)
    logits, temperature = referee.model.predict(inputs)
    size = min(room, max(LATER_ROUND, round(ROUND_GROWTH * asked)))
    # The temperature helps to rank clips, but overstates their errors. In time even the bare logits do,
    # since the model is trained on the hardest clips.
    sharpening = np.clip(np.sqrt(referee.trained / _SHARPEN_FROM), 1, _MOST_SHARPENING)
    costs = forecast(training, softmax(sharpening * logits, axis=1), len(unasked))
    more = costs.best_training(referee.trained, size, room)
    if not more and asked:  # What earlier audits taught is tried on one round of today's clips at least.
        return referee.frozen()
    doubts = _doubts(softmax(logits / temperature, axis=1))
    doubtful = np.argsort(-doubts, kind="stable")[: _SHORTLIST * size]
    picked = referee.model.acquire(inputs.features[doubtful], doubts[doubtful], size)
    return MoreAnswers(sample[doubtful[picked]], max(more, size))


def _allowance(training: TrainingSet, asked: int) -> int:
    """Return the most that training may still ask for. A budget has to pay for the draw too."""
    if (left := training.budget_left) is None:
        return MOST_TRAINING - asked
    spare = left - fewest_answers(len(training.judgements), training.promises)
    return min(min(MOST_TRAINING, int(_BUDGET_SHARE * (asked + left))) - asked, max(spare, left // 10))


def _doubts(chances: Floats) -> NDArray[np.float64]:
    """Sum the chances of all answers but the likeliest, since 1 less the largest would round to 0."""
    return np.asarray(np.sort(chances, axis=1)[:, :-1].sum(axis=1), float)


def forecast(training: TrainingSet, chances: Floats, unasked: int) -> CostForecast:
    """Forecast the rest of the audit from the `chances` of a uniform sample of the unasked clips."""
    failing = chances[:, ~training.passing].sum(axis=1)
    defects = (
        failing.mean() * unasked + (~training.passing[training.judgements[training.judgements >= 0]]).sum()
    )
    misses = failing * training.passing[chances.argmax(axis=1)]
    return CostForecast(
        _doubts(chances), misses, defects, unasked, len(training.judgements), training.promises
    )


class _Referee:
    """The model, fitted to all the answers that are known so far."""

    def __init__(self, components: Components, training: TrainingSet, rng: np.random.Generator) -> None:
        self._components, self._training, self._signals = components, training, _signals(training)
        known = rng.permutation(np.flatnonzero(training.judgements >= 0))[:_MOST_FITTED]
        today, judgements = self.inputs(known), training.judgements[known]
        features, signals = today.features, today.signals
        if earlier := training.earlier:
            kept = slice(_MOST_FITTED - len(known))
            judgements = np.append(judgements, earlier.judgements[kept])
            features = np.vstack([features, _with_constant(earlier.components[kept])])
            signals = np.pad(signals, [(0, len(judgements) - len(known)), (0, 0), (0, 0)])
        view_of, views = components.basis.view_of, len(components.basis.views)
        spreads = np.bincount(view_of, components.sample().var(axis=0)) + 1e-3
        start = np.append(1 / views / spreads, 0.5)
        self.trained = len(judgements)
        # Features can fit any few judgements, and would then blur a referee model that is better alone.
        models = (
            Logistic.fit(Inputs(features, signals), judgements, np.append(view_of, views), variance * start)
            for variance in ([_WIDE_PRIOR, _NARROW_PRIOR] if training.readings else [_WIDE_PRIOR])
        )
        self.model = max(models, key=lambda model: model.evidence)

    def inputs(self, positions: Positions) -> Inputs:
        components = self._components[self._training.rows[positions]]
        return Inputs(_with_constant(components), self._signals[positions])

    def frozen(self) -> Learned:
        """Answer and score every clip."""
        clips = len(self._training.rows)
        chunks = np.array_split(np.arange(clips), math.ceil(clips / _LOOKED_AT))
        chances = np.concatenate(
            [softmax(np.divide(*self.model.predict(self.inputs(chunk))), axis=1) for chunk in chunks]
        )
        weights, intercepts = self._components.basis.on_features(self.model.weights[:-1])
        arrays = {
            "weights": weights,
            "intercepts": intercepts + self.model.weights[-1],
            "signal_weights": self.model.signal_weights,
        }
        # With nothing to go by, every answer is as likely as the next.
        answers = np.where(np.ptp(chances, axis=1) > 0, chances.argmax(axis=1), NO_ANSWER)
        return Learned(answers, _doubts(chances), arrays)


def _with_constant(components: Floats) -> Floats:
    return np.pad(components, [(0, 0), (0, 1)], constant_values=1)


def _signals(training: TrainingSet) -> Floats:
    """Return, for each answer: whether the referee model gave it, how surely, and its log chance."""
    if (readings := training.readings) is None:
        return np.empty((len(training.rows), len(training.passing), 0), np.float32)
    given = readings.answers[:, None] == np.arange(len(training.passing))
    surer_than = 1 - np.searchsorted(np.sort(scores := readings.scores), scores, "right") / len(scores)
    logs = np.nan_to_num(np.log(readings.probabilities + 1e-6))
    signals = np.stack([given, given * surer_than[:, None], logs], 2, dtype=np.float32)
    signals -= signals.mean(axis=1, keepdims=True)
    return np.asarray(signals / (2 * np.sqrt(np.square(signals).mean(axis=(0, 1))) + 1e-3))
