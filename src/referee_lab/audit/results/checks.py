"""Each check's entry in the certificate: its counts and its bounds."""

import numpy as np

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.method.ranking import Positions
from referee_lab.audit.results.decisions import Decided
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import CheckResult, MeasureResult
from referee_lab.config.audit import MeasuredCheck
from referee_lab.config.footage import MEASUREMENTS


def check_result(
    state: CheckState, attempt_number: int, confidence: float, escalations: Positions | None = None
) -> CheckResult:
    """Count one question's clips. The cost of its disputes takes a replay, which `dispute_cost` adds."""
    standing, verdicts, attempt, tally = state.standing, state.verdicts, state.attempt, state.tally
    escalations = np.full_like(verdicts, UNASKED) if escalations is None else escalations
    final = np.select([standing.accepted, verdicts >= 0], [attempt.answers, verdicts], escalations)
    drawn, covered = standing.drawn & state.asked, int((standing.accepted | state.asked).sum())
    # The method takes every clip that was judged before the attempt as judged still.
    withdrawn = int((attempt.seen & ~state.asked).sum())
    return CheckResult(
        name=state.check.name,
        camera=state.check.camera,
        attempt=attempt_number,
        clips=len(verdicts),
        accepted=int(standing.accepted.sum()),
        judged=int((verdicts >= 0).sum()),
        open=int(state.open.sum()),
        failing=int(((final >= 0) & ~attempt.passes(final)).sum()),
        max_error=attempt.promises.max_error,
        max_missed=attempt.promises.max_missed,
        default_missed=attempt.promises.default_missed,
        confidence=confidence,
        error_bound=standing.error_bound * (1 + withdrawn / max(1, covered)),
        accepted_error_bound=standing.accepted_error_bound,
        missed_bound=standing.missed_bound,
        cut=standing.cut,
        cannot_tell=int((verdicts == NO_ANSWER).sum()),
        escalated=int((state.open & (escalations >= 0)).sum()),
        unreadable=int((attempt.answers == NO_ANSWER).sum()),
        training=int(attempt.seen.sum()),
        confirming=int((tally.confirming & ~attempt.seen).sum()),
        drawn=int(drawn.sum()),
        referee_error=float((verdicts != attempt.answers)[drawn].mean()) if drawn.any() else None,
        disputed=int(tally.disputed.sum()),
        dispute_cost=None,
        second_looks=int((tally.second != UNASKED).sum()),
        overturned=int((tally.verdicts != tally.first).sum()),
        slips=tally.slips(),
        agreement=tally.agreement(),
    )


def dispute_cost(state: CheckState) -> int:
    """Estimate how many clips the judge would have been spared, had no answer been disputed.

    It runs the method twice on the last answers, with and without the disputes. Where there is no answer,
    the referee is taken to be right.
    """
    if not state.tally.disputed.any():
        return 0
    attempt = state.attempt
    known = np.where(state.asked, state.verdicts, attempt.answers)
    asked = []
    for disputed in (state.tally.disputed, None):
        verdicts = np.where(attempt.seen, known, UNASKED)
        while len(wanted := attempt.standing(verdicts, disputed).wanted):
            verdicts[wanted] = known[wanted]
        asked.append(int((verdicts != UNASKED).sum()))
    return max(0, asked[0] - asked[1])


def measure_result(check: MeasuredCheck, decided: Decided) -> MeasureResult:
    return MeasureResult(
        name=check.name,
        camera=decided.items.cameras[0],
        measurement=MEASUREMENTS[check.name].description,
        threshold=check.threshold,
        clips=len(decided.items),
        failing=int(decided.fails.sum()),
    )
