"""The certificate in plain sentences: what it says, what it leaves unsaid, and what to beware of.

`verify` compares the statement and what is unsaid word for word, so a change to them is a new format.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import AttemptResult, AuditMetadata, Caution, CheckResult
from referee_lab.config import Audit

FEW = 10
_USELESS_BELOW = 0.6
_NAMED = 5


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def rounded_up(share: float) -> str:
    """Rounded up, since it is a bound."""
    return _percent(float(Context(3, ROUND_CEILING).create_decimal(f"{share:.12f}")))


def _some(names: Sequence[object]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(str, names[:_NAMED])) + more


def statement(results: Sequence[CheckResult], settings: Audit) -> str:
    if not any(result.accepted or result.judged for result in results):
        return "No clip has been decided yet, so nothing is certified."
    clauses = []
    for result, check in zip(results, settings.checks, strict=True):
        decided = result.accepted + result.judged
        clause = (
            f"at most {rounded_up(result.error_bound)} of the {decided:,} {check.per}s accepted or judged"
            f"{f' (out of {result.clips:,})' * (decided < result.clips)} "
            "have an answer that the judge would not give"
        )
        if result.max_missed is not None and result.missed_bound is not None:
            clause += (
                f", and at most {rounded_up(result.missed_bound)} of those that it would fail have passed"
            )
        clauses.append(f'for "{result.name}", {clause}' if len(results) > 1 else clause)
    return f"With {_percent(settings.confidence)} confidence, {'; '.join(clauses)}."


def unsaid(results: Sequence[CheckResult]) -> Iterator[str]:
    yield "The judge's answer counts as right. Nothing is promised about the judge's own mistakes."
    yield "It is about this footage as a whole: not about any one episode or group, nor about later footage."
    for result in results:
        about = f'"{result.name}": ' * (len(results) > 1)
        if result.accepted and result.accepted_error_bound is not None:
            bound = rounded_up(result.accepted_error_bound)
            yield f"{about}Among the {result.accepted:,} accepted clips alone, up to {bound} may be wrong."
        if result.accepted and result.max_missed is None:
            bound = rounded_up(1.0 if result.missed_bound is None else result.missed_bound)
            yield f"{about}Up to {bound} of the failing clips may have passed. `max_missed` limits that."
        if result.open:
            escalated = f", the {result.escalated:,} that were escalated included" * bool(result.escalated)
            yield f"{about}{result.open:,} open clips are outside the promise{escalated}."


def _separation(scores: NDArray[np.float64], wrong: NDArray[np.bool_]) -> float:
    """The chance that an error has a higher score than a right answer. NaN with too few of either."""
    errors = int(wrong.sum())
    if min(errors, len(wrong) - errors) < FEW:
        return math.nan
    return float((rankdata(scores)[wrong].sum() - errors * (errors + 1) / 2) / errors / (len(wrong) - errors))


def check_cautions(state: CheckState, result: CheckResult, subject: AuditMetadata) -> Iterator[Caution]:
    attempt, verdicts, about = state.attempt, state.tally.verdicts, f'"{result.name}": '
    sample = state.standing.drawn & (verdicts >= 0)
    counts = np.bincount(verdicts[sample], minlength=1)
    if counts.sum() >= FEW and 1 - counts.max() / counts.sum() <= result.max_error + 1e-12:
        advice = " Set `max_missed`, so that the rare failures have to be found." * (not result.max_missed)
        yield Caution(
            kind="commonest",
            text=f'{about}always answering "{state.check.answers[counts.argmax()]}" would have met max_error '
            f"too: the judge said so of {counts.max():,} of the {counts.sum():,} drawn clips.{advice}",
        )
    readable = attempt.answers >= 0
    wrong = (verdicts != attempt.answers)[sample & readable]
    better = "a larger `budget` or a better referee" if subject.settings.learn else "`learn: true`"
    if readable.sum() > 1 and np.ptp(attempt.scores[readable]) == 0:
        cause = (
            "the answers that trained the referee were all alike. More footage with failures would help"
            if subject.settings.learn
            else "the referee gave no logprobs, or the same for all. Use a server that returns them, or "
            + better
        )
        text = f"{about}every clip has the same score, so the audit is valid but dearer: {cause}."
        yield Caution(kind="no-scores", text=text)
    elif (area := _separation(attempt.scores[sample & readable], wrong)) < _USELESS_BELOW:
        yield Caution(
            kind="useless-scores",
            text=f"{about}the scores hardly tell the referee's errors from its right answers (AUROC "
            f"{area:.2f}), so the audit is valid but dearer. Try another referee model, or {better}.",
        )
    if result.unreadable and not subject.settings.learn:
        yield Caution(
            kind="unreadable",
            text=f"{about}the referee gave no readable answer for {result.unreadable:,} clips, so none of "
            "them can be accepted. Look for failed calls, or raise its `max_tokens`.",
        )
    if result.cannot_tell:
        yield Caution(
            kind="cannot-tell",
            text=f"{about}the judge could not tell for {result.cannot_tell:,} clips. They stay open, and "
            "count as the referee's errors. Clearer `guidance` or more keyframes may help.",
        )
    if (both := result.agreement).differing > result.max_error * both.shared:
        yield Caution(
            kind="people",
            text=f"{about}people differed on {both.differing:,} of the {both.shared:,} clips that several of "
            f"them answered, which is more than the promised {_percent(result.max_error)}. The later answer "
            "stands, and the test counts an error. Agree on the `guidance`.",
        )


def audit_cautions(
    subject: AuditMetadata,
    groups: Sequence[GroupHours],
    attempts: Sequence[AttemptResult],
    out_of_budget: bool,
) -> Iterator[Caution]:
    if out_of_budget:
        text = "The budget ran out with clips still open. Raise `budget` to go on with the same draw."
        yield Caution(kind="budget", text=text)
    if len(attempts) > 1:
        yield Caution(
            kind="attempts",
            text=f"This audit has had {len(attempts)} attempts. The confidence holds for each alone, and "
            "not for the best of them.",
        )
    if bearing := [row.group for row in groups[1:] if row.bears_errors]:
        yield Caution(
            kind="group",
            text=f"The referee errs more than max_error allows on {_some(bearing)}. The promise is about the "
            "whole pool: audit such a group alone before relying on its clips.",
        )
    if thin := [
        row.group for row in groups[1:] if row.drawn < FEW and row.good_hours_low < row.good_hours_high
    ]:
        text = f"Under {FEW} drawn clips are from {_some(thin)}, so the interval of good hours is wide there."
        yield Caution(kind="few-answers", text=text)
    if subject.rig_changes:
        yield Caution(
            kind="rig",
            text=f'The footage has changed since "{subject.settings.after[-1]}": '
            f"{'; '.join(subject.rig_changes)}. The audit is valid, but may cost more.",
        )
    if subject.outside:
        hours = sum(part.seconds or 0 for part in subject.outside) / 3600
        least = "At least " * any(part.seconds is None for part in subject.outside)
        episodes = list(dict.fromkeys(part.episode for part in subject.outside))
        yield Caution(
            kind="outside",
            text=f"{least}{hours:.3g} hours gave no clips, and are outside the pool: {_some(episodes)}. "
            "episodes.csv says why.",
        )
    if subject.without_task:
        text = (
            f"Episodes with no task cannot be asked about it, and do not pass: {_some(subject.without_task)}."
        )
        yield Caution(kind="no-task", text=text)
