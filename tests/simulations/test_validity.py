"""The promises hold: exactly on small pools, and by simulation in the worst cases."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from referee_lab.audit.method import hypergeometric
from referee_lab.audit.method.allocation import Allocation
from referee_lab.audit.method.attempt import Promises
from referee_lab.audit.method.checkpoints import plan_checkpoints
from referee_lab.audit.method.fixed_sample import FixedSample, spare_misses
from referee_lab.audit.method.hypergeometric import evidence, evidence_needed, well_below
from referee_lab.audit.method.promises import allowed
from referee_lab.audit.method.ranking import JudgeFlags, Ranking, shuffled
from referee_lab.audit.method.sequential import ThresholdTests
from tests.support.pools import WORST_CASES, breaks


def hidden_errors(method, wrong):
    """After each round: the errors among the accepted clips, and the number of clips decided."""
    everything = JudgeFlags(np.ones_like(wrong), wrong, wrong, wrong, np.zeros_like(wrong), 0)
    asked = np.zeros_like(wrong)
    while True:
        outcome = method.result(everything.among(asked.copy()))
        yield (outcome.trusted & ~asked & wrong).sum(), (outcome.trusted | asked).sum()
        if asked[outcome.wanted].all():
            return
        asked[outcome.wanted] = True


def with_errors_at(places, errors, clips):
    """The queue that has these errors at these places."""
    queue, elsewhere = np.empty(clips, int), np.ones(clips, bool)
    queue[list(places)], elsewhere[list(places)] = errors, False
    queue[elsewhere] = np.setdiff1d(np.arange(clips), errors)
    return Ranking(queue, np.ones(clips, bool), clips, 0)


@pytest.mark.parametrize("errors", [(0, 1, 2), (9, 10, 11), (0, 3, 6, 11), (2, 3, 4, 5, 6, 7)])
def test_over_every_draw_of_a_small_pool_the_promise_breaks_at_most_as_often_as_allowed(errors):
    clips, promises = 12, Promises(0.2, None, 0.7)
    [look] = plan_checkpoints(clips, clips, promises)
    wrong, broken = np.isin(np.arange(clips), errors), []
    for draw in combinations(range(clips), look.size):
        queue = np.array([*draw, *(rank for rank in range(clips) if rank not in draw)])
        *_, (hidden, _) = hidden_errors(
            FixedSample(Ranking(queue, np.ones(clips, bool), clips, 0), promises), wrong
        )
        broken.append(hidden > 0.2 * clips)
    assert 0 < np.mean(broken) <= 0.3


def test_over_every_place_of_the_errors_in_the_queue_a_budgeted_promise_holds_at_every_round():
    clips, errors, promises = 19, (0, 7), Promises(0.1, None, 0.8)
    wrong, broken = np.isin(np.arange(clips), errors), []
    for places in combinations(range(clips), len(errors)):
        method = Allocation(ThresholdTests(with_errors_at(places, errors, clips), promises))
        broken.append(any(hidden > 0.1 * decided for hidden, decided in hidden_errors(method, wrong)))
    assert 0 < np.mean(broken) <= 0.2


@pytest.mark.parametrize("clips", [1, 19, 20, 50, 600, 10_000, 200_000])
@pytest.mark.parametrize("percent", [2, 5, 30])
def test_the_chances_that_each_look_misleads_add_up_to_at_most_the_risk(clips, percent):
    looks = plan_checkpoints(clips, clips, Promises(percent / 100, None, 0.95))
    too_many = percent * clips // 100 + 1
    assert sum(hypergeom.cdf(spare, clips, too_many + spare, size) for size, spare in looks) <= 0.05
    assert len(looks) <= 5
    assert all(earlier.size < later.size for earlier, later in pairwise(looks))


@pytest.mark.parametrize("defects", [5, 19, 20, 39, 60, 99])
def test_whatever_the_number_of_defects_too_many_are_missed_with_at_most_the_stated_chance(defects):
    clips, drawn, chance = 120, 70, 0
    for found in range(max(0, defects - 50), min(defects, drawn) + 1):
        spare = spare_misses(clips, drawn, found, 0, 0.1, 0.1)
        marked = defects // 10 + 1 + spare
        if spare >= 0 and marked <= defects:
            chance += hypergeom.pmf(found, clips, defects, drawn) * hypergeom.cdf(
                spare, defects, marked, found
            )
    assert chance <= 0.1
    assert chance > 0 or defects < 39


@pytest.mark.parametrize(("clips", "marked"), [(40, 3), (300, 16), (300, 40), (2000, 101)])
def test_the_chance_that_a_false_threshold_ever_passes_is_at_most_its_level(clips, marked):
    hits, most = np.arange(marked + 1), clips // 20
    going, passed = (hits == 0).astype(float), 0
    for drawn in range(1, clips + 1):
        hit = going * (marked - hits) / (clips - drawn + 1)
        going = going - hit + np.roll(hit, 1)
        possible = hits[: drawn + 1]
        stops = possible[
            evidence(clips, most + 1, drawn, possible, well_below(0.05)) >= evidence_needed(0.05)
        ]
        passed += going[stops].sum()
        going[stops] = 0
    assert passed <= 0.05
    assert passed > 0.035 or marked > most + 1


def too_often(name, seeds, budgets=None):
    """At 30 seeds, a method that broke its promise 30% of the time is caught 92 times in 100."""
    broken = sum(breaks(WORST_CASES[name], seed, budgets) for seed in range(seeds))
    return broken > binom.ppf(0.995, seeds, 0.05)


@pytest.mark.parametrize("name", WORST_CASES)
@pytest.mark.parametrize(("seeds", "budgets"), [(100, None), (30, (40, 120, 400))])
def test_no_worst_case_breaks_a_promise_more_often_than_chance_explains(name, seeds, budgets):
    assert not too_often(name, seeds, budgets)


@pytest.mark.parametrize(
    "name", ["all wrong from some score on", "default: misses just over 2% of the clips"]
)
def test_the_budgeted_worst_cases_catch_a_test_at_ten_times_its_level(name, monkeypatch):
    monkeypatch.setattr(hypergeometric, "evidence_needed", lambda level: evidence_needed(10 * level))
    assert too_often(name, 30, (40, 120, 400))


def test_every_order_of_the_queue_is_equally_likely():
    orders = [shuffled(4, str(seed)) @ [64, 16, 4, 1] for seed in range(4800)]
    counts = np.unique(orders, return_counts=True)[1]
    assert len(counts) == 24
    assert binom.ppf(1e-4, 4800, 1 / 24) <= counts.min() <= counts.max() <= binom.isf(1e-4, 4800, 1 / 24)


def test_the_queue_is_the_order_of_the_published_shake256_digest():
    # Of the empty text, it begins 46b9dd2b0ba88d13 233b3feb743eeb24 3fcd52ea62b81b82 b50c27646ed5762f.
    assert shuffled(4, "").tolist() == [0, 1, 3, 2]


def test_a_share_allows_what_its_decimal_digits_say():
    assert [allowed(0.29, 100), allowed(0.05, 19), allowed(0.05, 20), allowed(1e-05, 100_000)] == [
        29,
        0,
        1,
        1,
    ]
