"""The good hours, against the truth of simulated pools."""

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from referee_lab.audit.method.attempt import NO_ANSWER
from referee_lab.audit.method.good_hours import Evidence, good_hours, supported_good_hours
from tests.support.pools import Pool, audited, by_chance

CLIPS = 3000
GROUPS = np.repeat(["poor", "rest", "small"], [300, 2660, 40])


def evidence(pool, seed, budgets=None, items=None, **options):
    *_, run = audited(pool, seed, budgets, **options)
    return Evidence(*run, items)


def poor_in_one_group(random):
    return by_chance(lambda score: np.where(GROUPS == "poor", 0.3, 0.02 * score), CLIPS, random)


def one_check(seed, random, budgets=None):
    pool = poor_in_one_group(random)
    return [evidence(pool, seed, budgets)], pool.truth


def with_a_budget(seed, random):
    return one_check(seed, random, [100])


def half_way(seed, random):
    pool = poor_in_one_group(random)
    _, run, *_ = audited(pool, seed)
    wanted = run.standing.wanted[: len(run.standing.wanted) // 2]
    run.judgements[wanted] = pool.truth[wanted]
    return [Evidence(run.attempt, run.judgements, run.attempt.standing(run.judgements))], pool.truth


def two_checks(seed, random):
    checks, truth = one_check(seed, random)
    other = by_chance(lambda score: score**2 / 2, CLIPS, random)
    return [
        *checks,
        evidence(other, seed, max_error=0.02, seen=random.random(CLIPS) < 0.05),
    ], truth & other.truth


def a_check_of_episodes(seed, random):
    checks, truth = one_check(seed, random)
    episodes, items = (
        by_chance(lambda score: score / 10, 300, random),
        np.sort(random.integers(300, size=CLIPS)),
    )
    return [evidence(episodes, seed, items=items), *checks], truth & episodes.truth[items]


def with_drops_confirmed(seed, random):
    [check], truth = one_check(seed, random)
    confirming = check.standing.accepted & (check.attempt.answers == 0) & (random.random(CLIPS) < 0.6)
    judgements = np.where(confirming, truth, check.judgements)
    return [
        Evidence(check.attempt, judgements, check.attempt.standing(judgements, confirming=confirming))
    ], truth


@pytest.mark.parametrize(
    "audit", [one_check, with_drops_confirmed, with_a_budget, half_way, two_checks, a_check_of_episodes]
)
def test_each_interval_covers_the_judges_hours_and_says_something(audit):
    misses, widths = 0, []
    for seed in range(50):
        random = np.random.default_rng(seed)
        (checks, good), seconds = audit(seed, random), np.minimum(2, random.uniform(0.5, 8, CLIPS))
        rows = good_hours(seconds, GROUPS, checks, 0.95)
        truths = [(seconds * good)[(row.group == GROUPS) | (row.group == "all")].sum() / 3600 for row in rows]
        lows, highs = np.transpose([(row.good_hours_low, row.good_hours_high) for row in rows])
        misses += (truths < lows - 1e-9) | (truths > highs + 1e-9)
        widths.append((highs - lows)[0] / rows[0].hours)
    assert misses.max() <= binom.ppf(0.99, 50, 0.05)
    assert np.mean(widths) < (0.9 if audit is with_a_budget else 0.2)


def test_for_a_referee_that_passes_everything_the_interval_is_the_exact_hypergeometric_one():
    truth = (np.arange(1000) % 100 > 0).astype(int)
    check = evidence(Pool(np.zeros(1000), np.ones(1000, int), truth), 1)
    drawn = check.standing.drawn
    assert (drawn | check.standing.accepted).all()
    bad, found = np.arange(1000), (1 - truth[drawn]).sum()
    law = hypergeom(1000, bad, drawn.sum())
    plausible = bad[(law.cdf(found) > 0.025) & (law.sf(found - 1) > 0.025)]
    [row] = good_hours(np.full(1000, 3600), None, [check], 0.95)
    assert (row.good_hours_low, row.good_hours_high) == pytest.approx(
        (1000 - plausible[-1], 1000 - plausible[0])
    )


def test_what_was_judged_is_known_and_what_the_judge_could_not_tell_counts_both_ways():
    check = evidence(Pool(np.zeros(4), np.ones(4, int), np.array([1, 0, NO_ANSWER, 1])), 0)
    rows = good_hours([3600, 7200, 1800, 900], ["b", "b", "a", "a"], [check], 0.95)
    assert [
        (row.group, row.hours, row.good_hours_low, row.good_hours, row.good_hours_high) for row in rows
    ] == [
        ("all", 3.75, 1.25, 1.25, 1.75),
        ("a", 0.75, 0.25, 0.25, 0.75),
        ("b", 3, 1, 1, 1),
    ]


def test_clips_that_had_no_chance_of_being_drawn_count_as_all_bad_and_all_good():
    check = evidence(Pool(np.arange(CLIPS), np.ones(CLIPS, int), np.ones(CLIPS, int)), 0, [80])
    small = good_hours(np.full(CLIPS, 3600), GROUPS, [check], 0.95)[-1]
    assert (small.drawn, small.good_hours_low, small.good_hours_high) == (0, 0, 40)


def test_only_the_group_that_bears_the_errors_is_marked():
    checks, _ = one_check(0, np.random.default_rng(0))
    assert [row.group for row in good_hours(np.ones(CLIPS), GROUPS, checks, 0.95) if row.bears_errors] == [
        "poor"
    ]


def test_confirming_answers_are_taken_as_known():
    truth = (np.arange(1000) % 50 == 0).astype(int)
    check = evidence(Pool(np.zeros(1000), np.zeros(1000, int), truth), 0)
    confirming = check.standing.accepted & (np.arange(1000) < 900)
    judgements = np.where(confirming, truth, check.judgements)
    confirmed = Evidence(check.attempt, judgements, check.attempt.standing(judgements, confirming=confirming))
    known, _ = good_hours(np.full(1000, 3600), np.where(np.arange(1000) < 900, "a", "b"), [confirmed], 0.95)[
        1:
    ]
    assert (known.good_hours_low, known.good_hours, known.good_hours_high) == (18, 18, 18)


def test_a_budget_that_left_most_clips_unreached_gives_bounds_and_no_single_figure():
    checks, _ = with_a_budget(0, np.random.default_rng(0))
    rows, plain = (
        hours(np.ones(CLIPS), GROUPS, checks, 0.95) for hours in (supported_good_hours, good_hours)
    )
    assert [row.good_hours for row in rows] == [None] * 4
    assert [row.good_hours_low for row in rows] == [row.good_hours_low for row in plain]


def test_a_finished_draw_gives_a_figure_to_all_but_a_group_that_it_hardly_met():
    checks, _ = one_check(0, np.random.default_rng(0))
    groups = np.where(checks[0].standing.accepted & (np.arange(CLIPS) > 2990), "unmet", "rest")
    rows = supported_good_hours(np.ones(CLIPS), groups, checks, 0.95)
    assert [row.group for row in rows if row.good_hours is None] == ["unmet"]
