import itertools

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint, samplesize_confint_proportion

from referee_lab.family.baselines import prompted_baselines
from referee_lab.family.gold import Gold
from referee_lab.family.manifest import manifest_order
from referee_lab.family.scores import GoldClips
from referee_lab.questions.runs import Run
from referee_lab.stats import (
    auroc,
    clips_needed,
    noise_ceiling,
    p_below_best,
    p_better,
    paired_difference,
    proportion,
)


@pytest.mark.parametrize("right", [0, 15, 18, 45])
def test_independent_clips_get_the_clopper_pearson_interval(right):
    interval = proportion([True] * right + [False] * (45 - right), range(45))
    assert (interval.low, interval.high) == pytest.approx(proportion_confint(right, 45, method="beta"))


@pytest.mark.parametrize(
    ("episodes", "each", "accuracy", "likeness"),
    [(45, 1, 0.4, 0.5), (16, 3, 0.7, 0.5), (16, 7, 0.9, 0.3), (8, 10, 0.6, 0.9)],
)
def test_intervals_cover_when_an_episodes_clips_are_alike(episodes, each, accuracy, likeness):
    rng, covered, strength = np.random.default_rng(1), 0, 1 / likeness - 1
    for _ in range(600):
        groups = np.repeat(np.arange(episodes), rng.integers(1, 2 * each, episodes))
        chances = rng.beta(accuracy * strength, (1 - accuracy) * strength, episodes)
        interval = proportion(rng.random(len(groups)) < chances[groups], groups.tolist())
        covered += interval.low <= accuracy <= interval.high
    assert 0.93 <= covered / 600 < 1


def test_the_paired_test_is_mcnemars_for_independent_clips():
    ours, rival = [1] * 12 + [0] * 4 + [1] * 9, [0] * 12 + [1] * 4 + [1] * 9
    assert p_better(ours, rival, range(25)) == pytest.approx(mcnemar([[9, 12], [4, 0]]).pvalue / 2)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 5)), min_size=1, max_size=25))
def test_the_paired_test_equals_flipping_every_episode(rows):
    leads = [sum(a - b for a, b, e in rows if e == episode) for episode in range(6)]
    flipped = [np.dot(signs, leads) >= sum(leads) for signs in itertools.product([1, -1], repeat=6)]
    assert p_better(*zip(*rows, strict=True)) == pytest.approx(np.mean(flipped))


def test_the_paired_test_stays_right_for_many_episodes():
    ours = [1] * 2100 + [0] * 2000
    expected = stats.binomtest(2100, 4100, alternative="greater").pvalue
    assert p_better(ours, [1 - hit for hit in ours], range(4100)) == pytest.approx(expected, abs=0.005)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1))
def test_auroc_is_scikit_learns(rows):
    scores, positive = zip(*rows, strict=True)
    assert auroc(scores, positive) == (
        pytest.approx(metrics.roc_auc_score(positive, scores)) if len(set(positive)) == 2 else None
    )


@pytest.mark.parametrize(
    "draw",
    [lambda r: np.full(20_000, 0.7), lambda r: r.beta(0.8, 0.4, 20_000), lambda r: r.integers(0, 2, 20_000)],
)
def test_the_noise_ceiling_matches_a_simulated_rerun(draw):
    rng = np.random.default_rng(2)
    chances = draw(rng)
    first, second = rng.binomial(2, chances), rng.binomial(2, chances)
    ceiling = noise_ceiling(first, 2)
    assert ceiling.agreement == pytest.approx(((first == 2) == (second == 2)).mean(), abs=0.02)
    assert ceiling.best_accuracy == pytest.approx(((chances**2 > 0.5) == (second == 2)).mean(), abs=0.04)


def test_clips_needed_is_the_textbook_size_times_the_design_effect():
    assert clips_needed(0.4, 2, 0.05) == pytest.approx(2 * samplesize_confint_proportion(0.4, 0.05), abs=1)


def test_always_answering_easy_scores_a_third_where_two_thirds_are_hard():
    gold = [Gold(n, "hard" if n < 30 else "easy", 2, 0 if n < 30 else 2, 0) for n in range(45)]
    runs = [Run(n, 0, "easy", "easy", None, None) for n in range(45)]
    clips = GoldClips.of(("held", "ref"), gold, dict.fromkeys(range(45), "yes"), {n: n for n in range(45)})
    [row] = prompted_baselines(clips, {"m": runs}, 0.05)
    assert (row.accuracy, row.constant_accuracy, row.balanced_accuracy) == pytest.approx((1 / 3, 2 / 3, 0.5))
    assert (row.easy_as_easy, row.hard_as_easy, row.share_easy, row.auroc) == (15, 30, 1, 0.5)
    assert row.p_beats_constant > 0.95


@given(st.integers(0, 40), st.integers(0, 40))
def test_the_first_ten_clips_are_as_even_as_the_answers_allow(easy, hard):
    answers = {f"c{n}": "easy" if n < easy else "hard" for n in range(easy + hard)}
    order = manifest_order(answers)
    first = [answers[clip] for clip in order[:10]]
    assert sorted(order) == sorted(answers)
    assert first.count("easy") >= min(5, easy)
    assert first.count("hard") >= min(5, hard)


def test_below_best_with_two_rivals_and_a_clip_an_episode_is_the_two_sided_sign_test():
    best, worse = [1] * 9 + [0] * 2 + [1] * 4, [0] * 9 + [1] * 2 + [1] * 4
    expected = scipy.stats.binomtest(9, 11).pvalue
    assert p_below_best([best, worse], range(15)) == pytest.approx([1, expected])


@pytest.mark.parametrize("episodes", [10, 30])
def test_among_equal_rivals_few_are_put_below_the_best(episodes):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(episodes), 4)
    # Each rival does well or badly on whole episodes, which a test by clip would take for evidence.
    trials = (rng.random((5, len(groups))) < rng.random((5, episodes))[:, groups] for _ in range(150))
    assert np.mean([min(p_below_best(hits, groups)) < 0.05 for hits in trials]) <= 0.08


def test_a_paired_difference_with_a_clip_an_episode_has_the_paired_t_interval():
    before, after = np.random.default_rng(0).random((2, 30)) < [[0.4], [0.7]]
    expected = scipy.stats.ttest_rel(after.astype(float), before.astype(float)).confidence_interval()
    found = paired_difference(before, after, range(30))
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    twice = paired_difference(np.tile(before, 2), np.tile(after, 2), [*range(30)] * 2)
    assert (twice.low, twice.high) == pytest.approx(tuple(expected))
