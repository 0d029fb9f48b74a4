"""The one learner: against scikit-learn, and on made-up features from which a referee's chances follow."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from referee_lab.family.auroc import auroc_by_episode
from referee_lab.family.gold import Gold
from referee_lab.family.learner import fit_router
from referee_lab.family.linear import PENALTIES, LinearModel, fit_logistic, fit_ridges
from referee_lab.family.scores import GoldClips


def test_a_stored_logistic_model_gives_scikit_learns_probabilities():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(5, 3, (600, 4)), rng.integers(0, 3, 600)
    features[:, 0] += labels
    scaled = StandardScaler().fit_transform(features)
    stored = LinearModel.model_validate_json(fit_logistic(features, np.eye(3)[labels]).model_dump_json())
    expected = LogisticRegression().fit(scaled, labels).predict_proba(scaled)
    assert stored.chances(features) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("width", [10, 100])
def test_a_ridge_regression_is_scikit_learns_at_one_of_the_penalties(width):
    rng = np.random.default_rng(0)
    features = rng.normal(5, 3, (40, width))
    target = features[:, :5].sum(axis=1) + rng.normal(size=40)
    scaled = StandardScaler().fit_transform(features)
    own = fit_ridges(features, target[:, None], np.arange(40) // 4)[0](features)[:, 0]
    theirs = [Ridge(width * penalty).fit(scaled, target).predict(scaled) for penalty in PENALTIES]
    assert np.abs(theirs - own).max(axis=1).min() < 1e-5


def made_up(count, answers, seed, log_odds, with_logprobs=True):
    """The first features show the true answer. `log_odds(cue, truth)` is that of a right repeat."""
    rng = np.random.default_rng(seed)
    truth, features = rng.integers(len(answers), size=count), rng.normal(size=(count, 12))
    features[np.arange(count), truth] += 5
    right = expit(log_odds(features, truth))
    correct = rng.binomial(2, right)
    gold = [Gold(n, "easy" if hits == 2 else "hard", 2, int(hits), 0) for n, hits in enumerate(correct)]
    p_easy = dict(enumerate(right**2)) if with_logprobs else None
    clips = GoldClips.of(("held", "ref"), gold, [answers[n] for n in truth], np.arange(count) // 10, p_easy)
    return features, clips, 1 - right**2


def swayed(features, truth):
    return 3 * features[:, -1] * np.where(truth == 0, 1, -1)


def blinded(features, truth):
    features[:, -1] += 3 * np.sign(features[:, -1])
    return -5 * features[:, -1]


@pytest.mark.parametrize("log_odds", [swayed, blinded])
@pytest.mark.parametrize(("answers", "with_logprobs"), [("ny", True), ("ny", False), ("abc", True)])
def test_it_comes_near_the_best_possible_where_the_truth_alone_tells_nothing(
    log_odds, answers, with_logprobs
):
    router, _ = fit_router(*made_up(600, answers, 0, log_odds, with_logprobs)[:2], len(answers))
    features, dev, chance = made_up(2000, answers, 1, log_odds)
    best = np.mean((chance > 0.5) == dev.hard)
    assert np.mean((router.chance_of_hard(features) > 0.5) == dev.hard) > best - 0.04
    assert best > max(dev.hard.mean(), 1 - dev.hard.mean()) + 0.2


def test_question_only_knows_each_answers_share_of_hard_clips_and_nothing_else():
    def log_odds(features, truth):
        return 2 * features[:, -1] + np.where(truth == 0, 3, -1)

    router, question_only = fit_router(*made_up(600, "ny", 0, log_odds)[:2], 2)
    features, dev, _ = made_up(2000, "ny", 1, log_odds)
    for answer in "ny":
        own = dev.truth == answer
        assert question_only.chance_of_hard(features[own]).mean() == pytest.approx(
            dev.hard[own].mean(), abs=0.06
        )
    learned, probe = (
        auroc_by_episode(its.chance_of_hard(features), dev.hard, dev.episodes, (dev.truth == "y") * 1)
        for its in (router, question_only)
    )
    assert probe.value == pytest.approx(0.5, abs=0.06)
    assert learned.lead_over(probe)[1] > 0.25


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_least_training_split_still_gives_chances(count):
    features, train, _ = made_up(count, "ny", 0, swayed)
    for router in fit_router(features, train, 2):
        assert ((router.chance_of_hard(features) > 0) & (router.chance_of_hard(features) < 1)).all()
