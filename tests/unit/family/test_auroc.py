"""The bench's AUROC and its intervals, against scikit-learn and by simulation."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from referee_lab.family.auroc import auroc_by_episode
from tests.support.simulated_studies import DESIGNS, made_up_scores


def within_by_scikit_learn(scores, hard, truth):
    strata = [truth == answer for answer in set(truth) if len(set(hard[truth == answer])) == 2]
    pairs = [hard[rows].sum() * (~hard[rows]).sum() for rows in strata]
    return np.average([roc_auc_score(hard[rows], scores[rows]) for rows in strata], weights=pairs)


@pytest.mark.parametrize("seed", range(3))
def test_the_auroc_and_each_without_an_episode_are_scikit_learns(seed):
    scores, hard, episodes, truth = made_up_scores(np.random.default_rng(seed), [30, 20, 9, 9, 4, 4, 1], 0.5)
    scores = scores.round()  # So that many are tied.
    assert auroc_by_episode(scores, hard, episodes).value == pytest.approx(roc_auc_score(hard, scores))
    within = auroc_by_episode(scores, hard, episodes, truth)
    assert within.value == pytest.approx(within_by_scikit_learn(scores, hard, truth))
    others = [episodes != episode for episode in range(7)]
    expected = [within_by_scikit_learn(scores[rows], hard[rows], truth[rows]) for rows in others]
    assert within.without_each_episode == pytest.approx(expected)


def test_knowing_the_true_answer_gives_a_half():
    _, hard, episodes, truth = made_up_scores(np.random.default_rng(0), [4] * 50, hard_shares=(-3, 3))
    assert auroc_by_episode(truth * 1.0, hard, episodes).value > 0.8
    assert auroc_by_episode(truth * 1.0, hard, episodes, truth).interval() == (0.5, 0.5)
    assert auroc_by_episode(truth * 1.0, truth == 1, episodes, truth) is None


def alarms(sizes, trials=200, **design):
    rng = np.random.default_rng(0)
    found = (auroc_by_episode(*made_up_scores(rng, sizes, **design)) for _ in range(trials))
    return sum(bool(its and its.interval() and its.interval()[0] > 0.5) for its in found) / trials


@pytest.mark.parametrize("sizes", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("alike", [1, 20])
def test_false_alarms_are_at_most_one_in_twenty(sizes, alike):
    assert alarms(sizes, alike=alike) <= 0.05


def test_a_real_effect_is_found():
    assert alarms([4] * 90, 50, effect=0.5, alike=0.5) > 0.9


def test_a_perfect_ranking_is_no_less_sure_than_one_with_a_slip():
    hard, episodes = np.random.default_rng(0).random(54) < 0.25, np.arange(54) // 6
    slipped = np.where(np.arange(54) == hard.argmin(), 1.0, hard)
    perfect, nearly = (
        auroc_by_episode(scores, hard, episodes).interval(5)[0] for scores in (hard * 1.0, slipped)
    )
    assert perfect > nearly > 0.5


def test_a_few_flagged_clips_that_happen_to_be_hard_show_nothing():
    hard = np.arange(200) % 5 > 0
    flagged = (hard & (np.arange(200) < 10)) * 1.0
    assert auroc_by_episode(flagged, hard, np.arange(200)).interval()[0] < 0.5


def test_the_intervals_hold_the_truth():
    rng = np.random.default_rng(1)

    def with_a_rival(sizes):
        scores, *clips = made_up_scores(rng, sizes, effect=0.7)
        noisier = scores + 2 * rng.normal(size=len(scores))
        return auroc_by_episode(scores, *clips), auroc_by_episode(noisier, *clips)

    true, true_rival = with_a_rival([10] * 10_000)
    studies = [with_a_rival([10] * 12) for _ in range(200)]
    intervals = np.array([(own.interval(), own.lead_over(rival)[1:]) for own, rival in studies])
    truths = np.array([true.value, true.value - true_rival.value])
    assert ((intervals[..., 0] <= truths) & (truths <= intervals[..., 1])).mean(axis=0).min() >= 0.93
