"""The default promise on missed defects: what it allows, and what it costs."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom

from referee_lab.audit.method.attempt import UNASKED, Promises
from referee_lab.audit.method.checkpoints import most_spare
from referee_lab.audit.method.default_missed import BOUND_RISK, plan_joint_checkpoints
from referee_lab.audit.method.defects import fewest_defects
from referee_lab.audit.method.ranking import JudgeFlags
from tests.support.pools import audited, blind_referee, fair_referee

DEFAULT = Promises.for_check(0.05, None, 0.95)


def last_runs(make, clips, defects, seeds, budgets=None, **options):
    for seed in range(seeds):
        pool = make(clips, defects, np.random.default_rng(seed))
        *_, run = audited(pool, seed, budgets, **options)
        yield pool, run


def test_a_check_without_max_missed_gets_the_default_and_one_with_1_gets_nothing():
    assert [DEFAULT.allowed_misses(defects, 1000) for defects in (0, 62, 63, 300)] == [20, 20, 21, 100]
    assert Promises.for_check(0.05, 1, 0.95) == Promises(0.05, None, 0.95)
    assert Promises.for_check(0.05, 0.2, 0.95) == Promises(0.05, 0.2, 0.95)


@pytest.mark.parametrize("clips", [20, 50, 100, 400, 1000, 5000, 200_000])
def test_the_chances_that_the_second_stage_misleads_add_up_to_at_most_the_risk(clips):
    chance = 0.05 * BOUND_RISK
    for size, errors_level, misses_level in plan_joint_checkpoints(clips, clips, DEFAULT):
        for allowance, level in ((clips // 20, errors_level), (clips // 50, misses_level)):
            spare = most_spare(clips, allowance, size, level)
            if allowance + 1 + spare <= clips:
                chance += hypergeom.cdf(spare, clips, allowance + 1 + spare, size)
    assert chance <= 0.05


def test_over_every_order_the_bound_on_the_defects_is_ever_too_high_at_most_as_often_as_allowed():
    suspects, defects, too_high = np.arange(12), 7, []
    for places in combinations(suspects, defects):
        failed, clear = np.isin(suspects, places), np.zeros(12, bool)
        found = JudgeFlags(~clear, clear, clear, failed, clear, 0)
        bounds = [fewest_defects(suspects, found.among(suspects < drawn), 0.3) for drawn in range(13)]
        too_high.append(max(bounds) > defects)
    assert 0 < np.mean(too_high) <= 0.3


@pytest.mark.parametrize("budgets", [None, [3000]])
def test_a_referee_that_finds_no_defect_no_longer_passes_most_of_them(budgets):
    def passed(max_missed):
        runs = last_runs(blind_referee, 3000, 0.03, 4, budgets, max_missed=max_missed)
        return np.mean([run.standing.accepted[pool.truth == 0].mean() for pool, run in runs])

    assert passed(1) > 0.5
    assert passed(None) < 0.45


@pytest.mark.parametrize("budgets", [None, [300]])
@pytest.mark.parametrize("max_error", [0.01, 0.02])
def test_at_2_percent_error_or_less_the_default_asks_for_nothing_more(budgets, max_error):
    without, default = (
        [run.judgements.tolist() for _, run in last_runs(fair_referee, 2000, 0.03, 2, budgets, **options)]
        for options in ({"max_error": max_error, "max_missed": missed} for missed in (1, None))
    )
    assert default == without


@pytest.mark.parametrize(("defects", "most"), [(0, 0.09), (0.03, 0.1), (0.3, 0.17)])
def test_the_default_costs_a_fair_referee_little(defects, most):
    runs = last_runs(fair_referee, 5000, defects, 20, max_missed=None)
    assert np.mean([run.judgements != UNASKED for _, run in runs]) <= most
