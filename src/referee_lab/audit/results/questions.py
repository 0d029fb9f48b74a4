"""A question's entry in the certificate: its counts and its bounds."""

import numpy as np

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.method.ranking import Positions
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import CheckResult


def check_result(
    state: CheckState, attempt_number: int, confidence: float, escalations: Positions | None = None
) -> CheckResult:
    """Count one question's clips. The cost of its disputes takes a replay, which `dispute_cost` adds."""
    standing, judgements, attempt, tally = state.standing, state.judgements, state.attempt, state.tally
    escalations = np.full_like(judgements, UNASKED) if escalations is None else escalations
    final = np.select([standing.accepted, judgements >= 0], [attempt.answers, judgements], escalations)
    drawn, repeated = standing.drawn & state.asked, tally.look_counts > 1
    return CheckResult(
        name=state.check.name,
        camera=state.check.camera,
        attempt=attempt_number,
        clips=len(judgements),
        accepted=int(standing.accepted.sum()),
        judged=int((judgements >= 0).sum()),
        open=int(state.open.sum()),
        failing=int(((final >= 0) & ~attempt.passes(final)).sum()),
        max_error=attempt.promises.max_error,
        max_missed=attempt.promises.max_missed,
        default_missed=attempt.promises.default_missed,
        confidence=confidence,
        error_bound=standing.error_bound,
        accepted_error_bound=standing.accepted_error_bound,
        missed_bound=standing.missed_bound,
        cut=standing.cut,
        cannot_tell=int((judgements == NO_ANSWER).sum()),
        unsettled=int(state.judged.owed.sum()),
        escalated=int((state.open & (escalations >= 0)).sum()),
        unreadable=int((attempt.answers == NO_ANSWER).sum()),
        training=int(attempt.seen.sum()),
        confirming=int((tally.after_the_draw & ~attempt.seen).sum()),
        drawn=int(drawn.sum()),
        referee_error=float((judgements != attempt.answers)[drawn].mean()) if drawn.any() else None,
        disputed=int(tally.disputed.sum()),
        dispute_cost=None,
        second_looks=int(repeated.sum()),
        overturned=int((repeated & (tally.majority != UNASKED) & (tally.majority != tally.first)).sum()),
        slips=tally.agreement(same_person=True),
        agreement=tally.agreement(same_person=False),
    )


def dispute_cost(state: CheckState) -> int:
    """Estimate how many clips the judge would have been spared, had no answer been disputed.

    It runs the method twice on the last answers, with and without the disputes. Where there is no answer,
    the referee is taken to be right.
    """
    if not state.tally.disputed.any():
        return 0
    attempt = state.attempt
    known = np.where(state.asked, state.judgements, attempt.answers)
    asked = []
    for disputed in (state.tally.disputed, None):
        judgements = np.where(attempt.seen, known, UNASKED)
        while len(wanted := attempt.standing(judgements, disputed).wanted):
            judgements[wanted] = known[wanted]
        asked.append(int((judgements != UNASKED).sum()))
    return max(0, asked[0] - asked[1])
