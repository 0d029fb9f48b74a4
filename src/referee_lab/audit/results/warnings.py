"""What a reader of the certificate should beware of. `verify` compares their kinds, and not their words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.results.wording import percent
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import AuditMetadata, Caution, CheckResult, EpisodeCounts
from referee_lab.config import Audit
from referee_lab.messages.plurals import counted

FEW = 10
_USELESS_BELOW = 0.6
_NAMED = 5


def _some(names: Sequence[object]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(str, names[:_NAMED])) + more


def duration(seconds: float, unit_of: float | None = None) -> str:
    """Write a time in seconds, minutes or hours: the unit that suits `unit_of`, or else the time itself."""
    size = seconds if unit_of is None else unit_of
    unit, length = ("hours", 3600) if size >= 7200 else ("minutes", 60) if size >= 120 else ("seconds", 1)
    return f"{seconds / length:,.1f} {unit}"


def _auroc(scores: NDArray[np.float64], wrong: NDArray[np.bool_]) -> float:
    """Return the chance that an error has a higher score than a right answer. NaN with too few of either."""
    errors, right = scores[wrong], scores[~wrong]
    if min(len(errors), len(right)) < FEW:
        return math.nan
    return float(mannwhitneyu(errors, right).statistic / len(errors) / len(right))


def check_warnings(state: CheckState, result: CheckResult, subject: AuditMetadata) -> Iterator[Caution]:
    """Yield what a reader should know of one question's referee and judge."""
    for kind, text in [
        *_about_the_referee(state, result, subject.settings),
        *_about_the_judge(result),
    ]:
        yield Caution(kind=kind, text=f'"{result.name}": {text}')


def _about_the_referee(state: CheckState, result: CheckResult, settings: Audit) -> Iterator[tuple[str, str]]:
    attempt, readable = state.attempt, state.attempt.answers >= 0
    sample = state.standing.drawn & (state.judgements >= 0) & readable
    better = "a larger `budget` or a better referee" if settings.learn else "`learn: true`"
    if readable.sum() > 1 and np.ptp(attempt.scores[readable]) == 0:
        cause = (
            "the answers that trained the referee were all alike. More footage with failures would help"
            if settings.learn
            else f"the referee gave no logprobs, or the same for all. Use a server that has them, or {better}"
        )
        yield "no-scores", f"every clip has the same score, so the audit is valid but dearer: {cause}."
    elif (
        area := _auroc(attempt.scores[sample], (state.judgements != attempt.answers)[sample])
    ) < _USELESS_BELOW:
        text = (
            f"the scores hardly tell the referee's errors from its right answers (AUROC {area:.2f}), so the "
            f"audit is valid but dearer. Try another referee model, or {better}."
        )
        yield "useless-scores", text
    if result.unreadable and not settings.learn:
        text = (
            f"the referee gave no readable answer for {counted(result.unreadable, 'clip')}, which the judge "
            "has to answer. Look for failed calls, or raise its `max_tokens`."
        )
        yield "unreadable", text


def _about_the_judge(result: CheckResult) -> Iterator[tuple[str, str]]:
    if result.cannot_tell:
        text = (
            f"the judge could not tell for {counted(result.cannot_tell, 'clip')}. Each stays open, and "
            "counts as the referee's error. Clearer `guidance` or more keyframes may help."
        )
        yield "cannot-tell", text
    if (both := result.agreement).differing > result.max_error * both.shared:
        text = (
            f"people differed on {both.differing:,} of the {counted(both.shared, 'clip')} that several of "
            f"them answered, which is more than the promised {percent(result.max_error)}. Agree on the "
            "`guidance`."
        )
        yield "people", text
    if result.disputed and result.dispute_cost:
        text = (
            f"{counted(result.disputed, 'answer')} changed after it had been counted. The test takes such a "
            f"clip as the referee's error, which costs the judge about {result.dispute_cost:,} more."
        )
        yield "disputed", text


def unconfirmed_drops(count: int, settings: Audit) -> str:
    """Say how many episodes are dropped without the judge's word, and what would settle them."""
    if not settings.confirm_drops:
        advice = "`confirm_drops: true` has the judge look"
    else:
        advice = (
            "a larger `budget` settles that" if settings.budget else "answering the open clips settles that"
        )
    drops = "1 drop is" if count == 1 else f"{count:,} drops are"
    return (
        f"{drops} unconfirmed, resting on clips that the judge has not failed, or only in one look: {advice}."
    )


def audit_warnings(
    subject: AuditMetadata,
    status: str,
    results: Sequence[CheckResult],
    episodes: EpisodeCounts,
    groups: Sequence[GroupHours],
    attempts: int,
) -> Iterator[Caution]:
    """Yield what a reader of the certificate should beware of."""
    if status == "out_of_budget" or (status == "done" and any(result.unanswered for result in results)):
        text = "The budget ran out before the judge was done. Raise `budget` to go on with the same draw."
        yield Caution(kind="budget", text=text)
    if status != "waiting" and episodes.unconfirmed_drops:
        yield Caution(
            kind="unconfirmed", text=unconfirmed_drops(episodes.unconfirmed_drops, subject.settings)
        )
    if attempts > 1:
        text = (
            f"This audit has had {attempts} attempts. The confidence holds for each alone, not for the best."
        )
        yield Caution(kind="attempts", text=text)
    if bearing := [row.group for row in groups[1:] if row.bears_errors]:
        yield Caution(
            kind="group",
            text=f"The referee errs more than max_error allows on {_some(bearing)}. The promise is about the "
            "whole pool: audit such a group alone before relying on its clips.",
        )
    thin = [row.group for row in groups[1:] if row.drawn < FEW and row.good_hours_low < row.good_hours_high]
    if thin and results and status != "waiting":
        text = f"Under {FEW} drawn clips are from {_some(thin)}, so the interval of good hours is wide there."
        yield Caution(kind="few-answers", text=text)
    yield from _about_the_footage(subject)


def _about_the_footage(subject: AuditMetadata) -> Iterator[Caution]:
    if subject.rig_changes:
        yield Caution(
            kind="rig",
            text=f'The footage has changed since "{subject.settings.after[-1]}": '
            f"{'; '.join(subject.rig_changes)}. The audit is valid, but may cost more.",
        )
    if subject.outside:
        episodes = list(dict.fromkeys(gap.episode for gap in subject.outside))
        length = ""
        if seconds := sum(gap.seconds or 0 for gap in subject.outside):
            is_exact = all(gap.seconds is not None for gap in subject.outside)
            length = f" ({duration(seconds)})" if is_exact else f" (at least {duration(seconds)})"
        yield Caution(
            kind="outside",
            text=f"Footage of {counted(len(episodes), 'episode')}{length} gave no clips, and is outside the "
            f"pool: {_some(episodes)}. episodes.csv says why.",
        )
    if subject.without_task:
        fails = any(check.needs_task and check.without_task == "fail" for check in subject.settings.questions)
        effect = "do not pass" if fails else "are decided by the other checks"
        text = f"Episodes with no task cannot be asked about it, and {effect}: {_some(subject.without_task)}."
        yield Caution(kind="no-task", text=text)
