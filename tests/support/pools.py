"""Simulated pools whose truth is known, and audits of them. Code 1 passes, and every other fails."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Attempt, Bounds, Promises


class Pool(NamedTuple):
    scores: Any
    answers: Any
    truth: Any

    def judge(self, positions):
        return self.truth[positions]

    @property
    def given(self):
        return self.scores, self.answers, self.judge


class Run(NamedTuple):
    attempt: Attempt
    judgements: Any
    standing: Bounds

    @property
    def decided(self):
        return self.standing.accepted | (self.judgements != UNASKED)


def by_chance(chance, clips, random, defects=0.3):
    """Uniform scores, and a referee that is wrong with the chance that its score gives."""
    scores, truth = random.random(clips), random.random(clips) > defects
    return Pool(scores, (truth ^ (random.random(clips) < chance(scores))).astype(int), truth.astype(int))


def square(clips=3000, seed=0):
    return by_chance(lambda score: score**2 / 2, clips, np.random.default_rng(seed))


def perfect(clips):
    return Pool(np.arange(clips), np.ones(clips, int), np.ones(clips, int))


def fair_referee(clips, defects, random):
    truth = random.random(clips) > defects
    belief = random.normal(np.where(truth, 2, -1))
    return Pool(-abs(belief), (belief > 0).astype(int), truth.astype(int))


def audited(pool, seed, budgets=None, max_error=0.05, max_missed=1, confidence=0.95, seen=None):
    """The audit after every round. With `budgets`, only when each in turn is spent.

    `max_missed` is as in a config: None is the default promise.
    """
    seen = np.zeros(len(pool.truth), bool) if seen is None else seen
    promises = Promises.for_check(max_error, max_missed, confidence)
    attempt = Attempt(
        pool.scores, pool.answers, [False, True, False], promises, bool(budgets), seen, str(seed)
    )
    judgements = np.where(seen, pool.truth, UNASKED)
    for budget in budgets or [None]:
        while True:
            left = None if budget is None else budget - (judgements != UNASKED).sum()
            standing = attempt.standing(judgements, budget_left=left)
            if budget is None or not len(standing.wanted):
                yield Run(attempt, judgements.copy(), standing)
            if not len(standing.wanted):
                break
            judgements[standing.wanted] = pool.truth[standing.wanted]


def _placed(scores, wrong, said=0):
    return Pool(scores, np.ones(len(scores), int), np.where(wrong, said, 1))


def _just_over(random, scores=None, said=0):
    """Every set of the least doubted clips, from 20 on, holds one error more than 5%."""
    ranks = np.arange(2000)
    return _placed(ranks if scores is None else scores(ranks), (ranks % 20 == 19) | (ranks == 0), said)


def _tiny(random):
    return by_chance(lambda score: 0.12, random.integers(1, 51), random)


def _missing_just_over(random):
    """Half are defects, and the referee passes 8% of those. It also fails 8% of the others."""
    return by_chance(lambda score: 0.08, 2000, random, defects=0.5)


def blind_referee(clips, defects, random):
    """It passes everything, and its scores mean nothing."""
    return _placed(random.random(clips), random.random(clips) < defects)


def _misses_just_over_the_floor(random):
    """41 defects where 40 may pass, all passed, and all among the least doubted clips."""
    ranks = np.arange(2000)
    return _placed(ranks, (ranks % 10 == 0) & (ranks < 410))


def _misses_just_over_a_third(random):
    """240 defects, where 80 may pass. The referee fails 159 of them, and passes 81 without a doubt."""
    ranks = np.arange(2000)
    caught, passed = ranks % 12 == 1, (ranks % 12 == 0) & (ranks < 12 * 81)
    caught[12 * 159 :] = False
    return Pool(ranks, (~caught).astype(int), (~caught & ~passed).astype(int))


def _rare_defects_and_false_alarms(random):
    """Both promises are at stake: 101 errors where 100 are allowed, and 41 of them are misses."""
    pool, alarms = _misses_just_over_the_floor(random), 5 + 10 * np.arange(60)
    pool.answers[alarms] = 0
    return pool


# Each is a maker of pools, and a `max_missed` as in a config.
WORST_CASES = {
    "just over the promise at every score": (_just_over, 1),
    "twice the promise at every score": (partial(by_chance, lambda score: 0.1, 2000), 1),
    "errors among the least doubted": (partial(by_chance, lambda score: score < 0.08, 2000), 1),
    "all wrong from some score on": (partial(by_chance, lambda score: score > 0.5, 2000), 1),
    "one score for all": (partial(_just_over, scores=np.zeros_like), 1),
    "heavy ties": (partial(_just_over, scores=lambda ranks: ranks // 700), 1),
    "can't tell on exactly the errors": (partial(_just_over, said=NO_ANSWER), 1),
    "pools of 1 to 50": (_tiny, 1),
    "max_missed too": (_missing_just_over, 0.05),
    "default: a referee that finds no defect": (partial(blind_referee, 2000, 0.03), None),
    "default: misses just over 2% of the clips": (_misses_just_over_the_floor, None),
    "default: misses just over a third": (_misses_just_over_a_third, None),
    "default: both promises at stake": (_rare_defects_and_false_alarms, None),
    "default: common defects": (partial(by_chance, lambda score: score > 0.5, 2000), None),
}

RISING_BUDGETS = (20, 40, 70, 120, 250, 2000)


def broken(pool, run, max_missed):
    """Whether a promise or a bound of this run is false."""
    wrong = run.standing.accepted & (pool.answers != pool.truth)
    missed, defects = (wrong & (pool.answers == 1)).sum(), (pool.truth == 0).sum()
    if wrong.sum() > run.standing.error_bound * run.decided.sum() + 1e-9:
        return True
    if max_missed is None:
        return missed > min(max(defects / 3, 0.02 * len(wrong)), run.standing.missed_bound * defects) + 1e-9
    return max_missed < 1 and missed > max_missed * defects


def breaks(case, seed, budgets=None):
    """Whether a bound was false after any round or budget, as for one who stops at the first good news."""
    make, max_missed = case
    pool = make(np.random.default_rng(seed))
    for run in audited(pool, seed, budgets, max_missed=max_missed):
        if broken(pool, run, max_missed):
            return True
    assert run.standing.error_bound <= 0.05
    return False
