"""The learned candidate, on made-up features from which a referee's chances follow."""

import numpy as np
import pytest
from scipy.special import expit

from referee_lab.family.gold import Gold
from referee_lab.family.learned import TrainingClips, accuracy_from_the_truth, fit_candidate


def made_up(count, answers, seed, with_logprobs=True):
    """The first features show the true answer, and the last how sure the referee is of it."""
    rng = np.random.default_rng(seed)
    truth, features = rng.integers(len(answers), size=count), rng.normal(size=(count, 12))
    features[np.arange(count), truth] += 5
    right = expit(3 * features[:, -1] * np.where(truth == 0, 1, -1))
    correct = rng.binomial(2, right)
    gold = [Gold(str(n), "easy" if hits == 2 else "hard", 2, int(hits), 0) for n, hits in enumerate(correct)]
    p_easy = (right**2).tolist() if with_logprobs else [None] * count
    clips = TrainingClips(
        features, (np.arange(count) // 10).tolist(), [answers[n] for n in truth], gold, p_easy
    )
    return clips, correct == 2, right**2


@pytest.mark.parametrize(("answers", "with_logprobs"), [("ny", True), ("ny", False), ("abc", True)])
def test_it_comes_near_the_best_possible_where_the_truth_alone_tells_nothing(answers, with_logprobs):
    fitted = fit_candidate(made_up(600, answers, 0, with_logprobs)[0], list(answers))
    dev, easy, chance = made_up(2000, answers, 1)
    best = np.mean((chance > 0.5) == easy)
    assert np.mean((fitted.chance_of_easy(dev.features) > 0.5) == easy) > best - 0.04
    assert best > max(easy.mean(), 1 - easy.mean()) + 0.2


def test_the_rule_that_knows_the_truth_is_fitted_on_train_alone():
    train = [("yes", "easy"), ("yes", "easy"), ("yes", "hard"), ("no", "hard")]
    dev = [("yes", "hard"), ("yes", "hard"), ("yes", "easy"), ("no", "hard")]
    assert accuracy_from_the_truth(train, dev) == 0.5
