"""Stored audits replay the method, so its results for released promises must never change."""

import hashlib

import numpy as np

from referee_lab.audit.method.attempt import (
    NO_ANSWER,
    UNASKED,
    Attempt,
    Promises,
    fewest_answers,
    frozen_hash,
)
from referee_lab.audit.method.good_hours import Evidence, good_hours
from referee_lab.audit.method.ranking import shuffled


def history(clips, defects, seen, budget, promises):
    """Every round of one audit, and its good hours. The pool comes from a hash, which NumPy cannot change."""

    def uniform(name):
        return shuffled(clips, f"{name} {defects} {seen}") / clips

    scores, truth = uniform("scores"), (uniform("truth") >= defects).astype(int)
    answers = truth ^ (uniform("wrong") < scores**2 / 4)
    answers[uniform("silent") > 0.99], truth[uniform("unclear") > 0.995] = NO_ANSWER, NO_ANSWER
    frozen = scores, answers, [False, True], promises, budget is not None, uniform("seen") < seen
    attempt, judgements = Attempt(*frozen, "0"), np.where(frozen[-1], truth, UNASKED)
    yield frozen_hash(*frozen), fewest_answers(clips, promises)
    while True:
        left = budget and budget - (judgements != UNASKED).sum()
        bounds = attempt.standing(judgements, uniform("disputed") > 0.997, left)
        yield [array.tolist() for array in (bounds.accepted, bounds.wanted, bounds.drawn, bounds.strata)]
        yield f"{bounds.error_bound:.9f} {bounds.missed_bound:.9f} {bounds.remaining} {bounds.cut}"
        if not len(bounds.wanted):
            break
        judgements[bounds.wanted] = truth[bounds.wanted]
    groups = np.where(uniform("group") < 0.3, "a", "b")
    for row in good_hours(
        3600 * (1 + uniform("seconds")), groups, [Evidence(attempt, judgements, bounds)], 0.95
    ):
        yield f"{row.good_hours:.5f} {row.good_hours_low:.5f} {row.good_hours_high:.5f} {row.bears_errors}"


def digest_of(*all_promises):
    histories = [
        list(history(clips, defects, seen, budget, promises))
        for clips, defects, seen in [(30, 0.3, 0), (400, 0.03, 0.1), (1500, 0.03, 0), (1500, 0.3, 0.1)]
        for budget in (None, 300)
        for promises in all_promises
    ]
    return hashlib.sha256(repr(histories).encode()).hexdigest()[:16]


def test_the_results_are_those_of_the_release_that_wrote_audit_format_1():
    assert digest_of(Promises(0.05, None, 0.95), Promises(0.05, 0.2, 0.95)) == "923cc838f8dda4fd"


def test_the_default_promise_gives_the_results_that_audit_format_2_stores():
    assert digest_of(Promises.for_check(0.05, None, 0.95)) == "fa5d9870ab55ed62"
