"""An attempt, as the ledger drives it."""

import numpy as np
import pytest

from referee_lab.audit.method.attempt import (
    NO_ANSWER,
    UNASKED,
    Attempt,
    Promises,
    frozen_hash,
)
from tests.support.pools import audited, perfect, square


@pytest.mark.parametrize("budgeted", [False, True])
def test_answers_given_a_few_at_a_time_to_fresh_attempts_end_as_whole_rounds_do(budgeted):
    pool = square(500)
    *_, whole = audited(pool, 0, [500] if budgeted else None)
    frozen = (
        pool.scores,
        pool.answers,
        [False, True, False],
        Promises(0.05, None, 0.95),
        budgeted,
        [False] * 500,
    )
    judgements = np.full(500, UNASKED)
    while len(wanted := Attempt(*frozen, "0").standing(judgements).wanted[:17]):
        judgements[wanted] = pool.truth[wanted]
    if budgeted:  # It can be done before its last round is.
        assert (whole.judgements == judgements)[judgements != UNASKED].all()
    else:
        assert (whole.judgements == judgements).all()


def test_one_gap_in_the_draw_keeps_everything_from_being_accepted():
    *_, (attempt, judgements, standing) = audited(square(), 0)
    first = attempt.queue[0]
    judgements[first] = UNASKED
    waiting = attempt.standing(judgements)
    assert standing.accepted.any()
    assert not waiting.accepted.any()
    assert waiting.wanted.tolist() == [first]


def test_a_dispute_or_cannot_tell_counts_as_the_referees_error():
    *_, (attempt, judgements, standing) = audited(perfect(400), 0)
    assert (standing.accepted | standing.drawn).all()
    for doubted in (
        attempt.standing(judgements, standing.drawn),
        attempt.standing(np.minimum(judgements, NO_ANSWER)),
    ):
        assert doubted.accepted.sum() < 20


@pytest.mark.parametrize("budgets", [None, [1000]])
def test_seen_clips_certify_nothing_and_clips_without_an_answer_are_judged(budgets):
    pool, seen = perfect(1000), np.arange(1000) < 300
    pool.answers[300:320] = NO_ANSWER
    *_, run = audited(pool, 0, budgets, seen=seen)
    assert run.decided.all()
    assert not run.standing.accepted[:320].any()
    assert not run.standing.drawn[:320].any()
    assert run.standing.drawn.sum() >= 30


def test_checks_with_one_seed_share_their_draw():
    (*_, one), (*_, other) = audited(square(seed=1), 7), audited(square(seed=2), 7, max_error=0.02)
    assert other.standing.drawn[one.standing.drawn].all()


def test_defects_that_training_has_already_found_do_not_cost_the_whole_pool():
    clips, judgements = 2000, np.full(2000, UNASKED)
    truth, seen = (np.arange(clips) >= 40).astype(int), np.arange(clips) < 300
    judgements[seen] = truth[seen]
    attempt = Attempt(
        np.zeros(clips), truth, np.array([False, True]), Promises(0.05, 0.2, 0.95), False, seen, "0"
    )
    while len(wanted := attempt.standing(judgements).wanted):
        judgements[wanted] = truth[wanted]
    assert (judgements != UNASKED).mean() < 0.85


def test_a_change_to_anything_frozen_changes_the_fingerprint():
    frozen = ([0.0, 1], [0, 1], [True, False], Promises(0.05, None, 0.95), False, [False, False])
    others = ([0.0, 2], [1, 1], [True, True], Promises(0.05, 0.1, 0.95), True, [True, False])
    changed = {frozen_hash(*frozen[:at], other, *frozen[at + 1 :]) for at, other in enumerate(others)}
    assert len(changed - {frozen_hash(*frozen)}) == 6
    assert frozen_hash([-0.0, 1], *frozen[1:]) == frozen_hash(*frozen)


@pytest.mark.parametrize("budgets", [None, [3000]])
@pytest.mark.parametrize("max_missed", [None, 0.2, 1])
def test_confirming_answers_leave_the_draw_and_the_cut_as_they_were(budgets, max_missed):
    pool = square()
    *_, (attempt, judgements, before) = audited(pool, 0, budgets, max_missed=max_missed)
    confirming = before.accepted & (pool.answers == 0)
    after = attempt.standing(np.where(confirming, pool.truth, judgements), confirming=confirming)
    assert confirming.any()
    assert (after.accepted == before.accepted & ~confirming).all()
    assert (after.drawn == before.drawn).all()
    assert not len(after.wanted)
    assert after.error_bound <= before.error_bound


@pytest.mark.parametrize("budgets", [None, [3000]])
def test_a_confirming_answer_that_the_draw_wants_counts_as_drawn(budgets):
    *_, (attempt, judgements, plain) = audited(square(), 0, budgets)
    bounds = attempt.standing(judgements, confirming=plain.drawn & (np.arange(3000) % 2 == 0))
    assert not len(bounds.wanted)
    assert (bounds.accepted == plain.accepted).all()


def test_with_no_budget_the_draw_is_told_from_the_rest():
    *draw, rest, _ = audited(square(), 0)
    assert all(run.standing.drawing for run in draw)
    assert not rest.standing.drawing
