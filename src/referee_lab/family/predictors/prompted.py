"""A model that is asked whether a clip is easy or hard, as a predictor."""

from collections.abc import Iterable, Mapping

import numpy as np

from referee_lab.family.evals import EASY, HARD
from referee_lab.family.scores import NAMES_NO_ANSWER, GoldClips, Predictor
from referee_lab.questions.runs import Run


def prompted_predictor(
    name: str, runs: Iterable[Run], clips: GoldClips, not_run: str | None = None
) -> Predictor:
    """Score each clip by the model's probability of hard, or by its answer where it states none.

    A reply that names no answer scores as hard, since a cascade would escalate its clip.
    """
    replies = [run for run in runs if run.error is None]
    chance = np.array([_chance_of_hard(run.probabilities) for run in replies], float)
    says = np.array([run.answer or NAMES_NO_ANSWER for run in replies], str)
    score = np.where(np.isnan(chance), says != EASY, chance)
    predictor = Predictor(name, "prompted", score, chance, says, not_run=not_run)
    return predictor.take(clips.rows_in(run.id for run in replies))


def _chance_of_hard(probabilities: Mapping[str, float] | None) -> float | None:
    return probabilities.get(HARD, 1 - probabilities.get(EASY, 0)) if probabilities else None
