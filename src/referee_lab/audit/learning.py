"""Learning a referee from the judge's answers. Arrays in, arrays out, and the same result each time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.attempt import NO_ANSWER, UNASKED, Promises
from referee_lab.audit.readings import Readings

Floats = NDArray[np.floating[Any]]
FIRST_ROUND, LATER_ROUND, ENOUGH = 20, 10, 120
_CHUNK = 4096
_REGULARISATION = 0.02


@dataclass(frozen=True)
class Examples:
    """Clips that earlier audits had judged: the encoder's features, and places among the answers."""

    features: Floats
    verdicts: NDArray[np.intp]


@dataclass(frozen=True)
class Lesson:
    """One check. Arrays have an entry for each of its clips, in the order in which they play."""

    rows: NDArray[np.intp]
    """Each clip's row among the learner's features."""
    episodes: NDArray[np.intp]
    verdicts: NDArray[np.intp]
    passing: NDArray[np.bool_]
    """An entry per answer."""
    readings: Readings | None
    earlier: Examples | None
    promises: Promises
    budget_left: int | None
    seed: int


@dataclass(frozen=True)
class MoreAnswers:
    positions: NDArray[np.intp]
    """Unasked clips, at least one and within the budget. All are answered before the next step."""
    expected: int
    """About how many answers training will still take, these included."""


@dataclass(frozen=True)
class Learned:
    answers: NDArray[np.intp]
    scores: NDArray[np.float64]
    referee: Mapping[str, NDArray[Any]]
    """The model as plain arrays. It is stored with the attempt, beside the encoder's identity."""


class Learner:
    """For one features file, which may be memory-mapped, and all the checks that share it."""

    def __init__(self, features: Floats) -> None:
        self._features = features

    @cached_property
    def _projection(self) -> tuple[Floats, Floats]:
        """The features are principal components already, and keep their proportions."""
        width = self._features.shape[1]
        return np.zeros(width, np.float32), np.eye(width, dtype=np.float32)

    def _project(self, features: Floats) -> Floats:
        centre, matrix = self._projection
        starts = range(0, len(features), _CHUNK)
        return np.concatenate([(features[start : start + _CHUNK] - centre) @ matrix for start in starts])

    @cached_property
    def _projected(self) -> Floats:
        return self._project(self._features)

    def step(self, lesson: Lesson) -> MoreAnswers | Learned:
        unasked = np.flatnonzero(lesson.verdicts == UNASKED)
        asked = len(lesson.verdicts) - len(unasked)
        inherited = len(lesson.earlier.verdicts) if lesson.earlier else 0
        target = min(ENOUGH - inherited, len(lesson.verdicts) // 3)
        if lesson.budget_left is not None:
            target = min(target, (asked + lesson.budget_left) // 3, asked + lesson.budget_left)
        learned, missing = self._fit(lesson), target - asked
        if missing <= 0:
            return learned
        order = np.random.default_rng(lesson.seed).permutation(len(lesson.verdicts))
        order = order[lesson.verdicts[order] == UNASKED]
        if asked + inherited < FIRST_ROUND:
            return MoreAnswers(order[: min(missing, FIRST_ROUND)], missing)
        least_certain = order[np.argsort(-learned.scores[order], kind="stable")]
        return MoreAnswers(least_certain[: min(missing, LATER_ROUND)], missing)

    def _fit(self, lesson: Lesson) -> Learned:
        from sklearn.linear_model import LogisticRegression

        known = np.flatnonzero(lesson.verdicts >= 0)
        signals = _signals(lesson)
        inputs = np.hstack([self._projected[lesson.rows[known]], signals[known]])
        verdicts = lesson.verdicts[known]
        if lesson.earlier and len(lesson.earlier.verdicts):
            earlier = np.pad(self._project(lesson.earlier.features), [(0, 0), (0, signals.shape[1])])
            inputs, verdicts = np.vstack([inputs, earlier]), np.append(verdicts, lesson.earlier.verdicts)
        if len(classes := np.unique(verdicts)) < 2:
            if lesson.readings:
                return Learned(lesson.readings.answers, lesson.readings.scores, {})
            answers = np.full(len(lesson.rows), classes[0] if len(classes) else NO_ANSWER, np.intp)
            return Learned(answers, np.ones(len(answers)), {"classes": classes})
        model = LogisticRegression(C=_REGULARISATION, max_iter=300).fit(inputs, verdicts)
        weights, signal_weights = np.split(model.coef_.T.astype(np.float32), [self._projected.shape[1]])
        logits = (self._projected @ weights)[lesson.rows] + signals @ signal_weights + model.intercept_
        if len(classes) == 2:
            logits = np.hstack([np.zeros_like(logits), logits])
        second, first = np.sort(logits, axis=1)[:, -2:].T
        centre, matrix = self._projection
        referee = {
            "classes": classes,
            "centre": centre,
            "weights": matrix @ weights,
            "signal_weights": signal_weights,
            "intercept": model.intercept_,
        }
        return Learned(classes[logits.argmax(axis=1)], (second - first).astype(float), referee)


def _signals(lesson: Lesson) -> Floats:
    """The referee model's answer and confidence, on the scale of a leading component."""
    if lesson.readings is None:
        return np.empty((len(lesson.rows), 0), np.float32)
    given = lesson.readings.answers[:, None] == np.arange(len(lesson.passing))
    columns = np.hstack([given, np.nan_to_num(np.log(lesson.readings.probabilities + 1e-4))])
    return np.asarray(10 * (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-6), np.float32)
