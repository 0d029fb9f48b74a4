"""Learning a referee, on made-up features whose truth the test knows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from referee_lab import certify_pool
from referee_lab.audit.learning import logistic
from referee_lab.audit.learning.active import FIRST_ROUND, MoreAnswers, TrainingSet, learn
from referee_lab.audit.learning.pca import Components, PrincipalAxes
from referee_lab.audit.learning.transfer import scene_has_changed
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Promises
from referee_lab.audit.readings import Readings
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.stored import StoredClips, in_memory
from tests.support.audits import Day


def clusters(truth, apart, width=32):
    """Each answer's clips lie around a point of its own."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(len(truth), width)) + apart * np.eye(width)[truth]


@pytest.fixture
def train(tmp_path):
    def trained(features, truth, answers=2, **changes):
        np.save(tmp_path / "pool.npy", features)
        judgements, passing = np.full(len(truth), UNASKED), np.arange(answers) == 0
        lesson = TrainingSet(
            np.arange(len(truth)), judgements, passing, None, None, Promises(0.05, None, 0.95), None, 0
        )
        lesson = replace(lesson, **changes)
        while isinstance(step := learn(Components(tmp_path / "pool.npy"), lesson), MoreAnswers):
            assert 0 < len(set(step.positions)) == len(step.positions) <= step.expected
            assert (judgements[step.positions] == UNASKED).all()
            judgements[step.positions] = truth[step.positions]
            if lesson.budget_left is not None:
                lesson = replace(lesson, budget_left=lesson.budget_left - len(step.positions))
        return step, judgements != UNASKED

    return trained


def test_with_a_fixed_prior_the_weights_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(logistic, "_REFITS", 1)
    features = clusters(truth := np.arange(90) % 3, 1, width=5)
    inputs = logistic.Inputs(features, np.empty((90, 3, 0)))
    ours = logistic.Logistic.fit(inputs, truth, np.zeros(5, int), np.array([4.0]))
    theirs = LogisticRegression(C=2, fit_intercept=False).fit(features, truth)
    assert softmax(ours.predict(inputs)[0], axis=1) == pytest.approx(theirs.predict_proba(features), abs=0.01)


@pytest.mark.parametrize("answers", [2, 3, 9])
def test_clear_answers_are_learned_from_few_clips(train, answers):
    truth = np.arange(1500) % answers
    learned, asked = train(clusters(truth, 7), truth, answers)
    assert (learned.answers == truth).mean() > 0.97
    assert asked.sum() <= 30 * answers


def test_training_goes_on_longer_for_a_harder_question_and_a_stricter_promise(train):
    truth = np.arange(2000) % 2
    easy, hard = (train(clusters(truth, apart), truth)[1].sum() for apart in (8, 3))
    assert easy < hard < train(clusters(truth, 3), truth, promises=Promises(0.01, None, 0.95))[1].sum()


def test_rare_defects_are_found_after_a_first_round_without_one(train):
    truth = (np.arange(2000) % 100 == 0).astype(int)
    features = clusters(truth, 7)
    _, first = train(features, truth, budget_left=3 * FIRST_ROUND)
    assert not truth[first].any()
    learned, _ = train(features, truth, promises=Promises(0.005, None, 0.95))
    assert (learned.answers[truth == 1] == 1).mean() >= 0.9


@pytest.mark.parametrize("clips", [1, 2, 25])
@pytest.mark.parametrize("verdict", [1, NO_ANSWER])
def test_a_tiny_pool_of_identical_clips_ends_training(train, clips, verdict):
    learned, _ = train(np.zeros((clips, 4)), np.full(clips, verdict))
    assert (learned.answers == verdict).all()
    assert np.isfinite(learned.scores).all()


def test_training_leaves_most_of_a_budget_for_the_draw(train):
    truth = np.arange(2000) % 2
    assert FIRST_ROUND < train(clusters(truth, 2), truth, budget_left=240)[1].sum() <= 80


def judged(scores, answers, truth, asked):
    """After training, as a mean over draws. The training clips' share of the errors is given up."""
    rest = truth[~asked]
    draws = [
        certify_pool(
            scores[~asked], answers[~asked], rest.__getitem__, max_error=0.05 / (~asked).mean(), seed=seed
        )
        for seed in range(20)
    ]
    return (asked.sum() + np.mean([draw.judged.sum() for draw in draws])) / len(truth)


@pytest.mark.parametrize(("apart", "power"), [(0, 8), (4, 0)], ids=["idle features", "a guessing model"])
def test_a_model_and_features_together_are_about_as_good_as_the_better(train, apart, power):
    rng, truth = np.random.default_rng(1), np.arange(2000) % 2
    doubt = rng.random(len(truth))
    said = np.where(rng.random(len(truth)) < doubt**power / 2, 1 - truth, truth)
    model = Readings(said, np.where(said[:, None] == [0, 1], 1 - doubt[:, None] / 2, doubt[:, None] / 2))
    runs = [train(clusters(truth, apart), truth, readings=one) for one in (model, None)]
    both, features = (judged(learned.scores, learned.answers, truth, asked) for learned, asked in runs)
    better = min(features, judged(model.scores, said, truth, np.zeros(len(truth), bool)))
    assert both - FIRST_ROUND / len(truth) <= better + 0.03


def test_a_few_clips_of_the_same_scene_are_no_change_of_rig():
    clips = np.random.default_rng(0).normal(size=(400, 64))
    few, most, moved = (PrincipalAxes.fit(zip(pool)) for pool in (clips[:3], clips[3:], clips[3:] + 1))
    assert not scene_has_changed(few, most, [3, 397])
    assert scene_has_changed(moved, most, [397, 397])


def test_stored_clips_are_the_folders_even_after_it_is_rewritten(tmp_path):
    cuts, folder = Day(tmp_path, episodes=2, length=5).cuts["clip"], ClipFolder(tmp_path / "clips")
    folder.write(cuts)
    written, stored = list(folder), StoredClips.of(folder)
    assert in_memory(folder) == written
    folder.write(cuts[3:])
    assert (list(stored), stored[-1], list(stored[2:4])) == (written, written[-1], written[2:4])
