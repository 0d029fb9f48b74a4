"""An audit of one question on arrays alone, with our learner or with scikit-learn's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from referee_lab.audit.learning.active import (
    FIRST_ROUND,
    LATER_ROUND,
    ROUND_GROWTH,
    Learned,
    MoreAnswers,
    TrainingSet,
    forecast,
)
from referee_lab.audit.learning.pca import Components
from referee_lab.audit.method.attempt import UNASKED, Attempt, Promises

Learner = Callable[[Components, TrainingSet], MoreAnswers | Learned]


def uncertainty_sampling(
    components: Components, training: TrainingSet, strength: float = 100
) -> MoreAnswers | Learned:
    """Train `LogisticRegression` on the clips that it is least sure of, with our rounds and stopping rule.

    The `strength` is the best of 10, 100 and 1,000 on the very questions that it is measured on.
    """
    asked = training.judgements != UNASKED
    unasked = np.random.default_rng([training.seed, asked.sum()]).permutation(np.flatnonzero(~asked))
    size = max(LATER_ROUND, round(ROUND_GROWTH * asked.sum())) if asked.any() else FIRST_ROUND
    if len(set(training.judgements[asked])) < 2:
        return MoreAnswers(unasked[:size], size)
    features = components[training.rows]
    model = LogisticRegression(C=strength, max_iter=1000).fit(features[asked], training.judgements[asked])
    chances = model.predict_proba(features)
    doubts = chances.min(axis=1)
    rest = len(unasked)
    if rest > size and forecast(training, chances[unasked], rest).best_training(int(asked.sum()), size, rest):
        return MoreAnswers(unasked[np.argsort(-doubts[unasked])[:size]], size)
    return Learned(chances.argmax(axis=1), doubts, {})


def judged_share(
    learner: Learner, components: Components, truth: NDArray[np.intp], promises: Promises, seed: int
) -> float:
    """Return the share of the clips that training and the draw take. Answer 0 passes."""
    judgements, passing = np.full(len(truth), UNASKED), np.array([True, False])
    training = TrainingSet(np.arange(len(truth)), judgements, passing, None, None, promises, None, seed)
    while isinstance(
        step := learner(components, replace(training, judgements=judgements.copy())), MoreAnswers
    ):
        judgements[step.positions] = truth[step.positions]
    attempt = Attempt(step.scores, step.answers, passing, promises, False, judgements != UNASKED, str(seed))
    while len(wanted := attempt.standing(judgements).wanted):
        judgements[wanted] = truth[wanted]
    return float(np.mean(judgements != UNASKED))
