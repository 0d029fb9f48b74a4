"""An audit in a few lines, for the console."""

from collections.abc import Iterator

from referee_lab.audit.results.found import found_lines, habits
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import duration
from referee_lab.audit.store.certificate import Certificate
from referee_lab.footage.keeping.listing import episodes_that_pass
from referee_lab.plurals import counted


def state_line(certificate: Certificate) -> str:
    """Say whether the audit is done, and if not, what it lacks."""
    lacking = sum(max(0, check.unanswered - check.escalated) for check in certificate.checks)
    clips = "1 clip has" if lacking == 1 else f"{lacking:,} clips have"
    if len(certificate.checks) > 1:
        clips = f"counting each question apart, {clips}"
    if certificate.out_of_budget:
        return f"The budget ran out, and {clips} no answer."
    if certificate.status == "done":
        return "Done."
    if lacking:
        return f"Waiting for the judge: {clips} no answer yet."
    return "Waiting for the judge: every clip has an answer, and some are still to be checked."


def summary_lines(audit: LoadedAudit) -> list[str]:
    """Give the state, the good footage, the episodes that pass, and what each check found or promises."""
    certificate = audit.certificate
    subject, cost = certificate.subject, certificate.cost
    lines = [" ".join(filter(None, [f"The audit of {subject.footage}.", subject.attribution]))]
    lines += [*habits(certificate), *([state_line(certificate)] if certificate.checks else [])]
    if certificate.status != "waiting":
        lines += _verdict_lines(audit)
    lines += [*found_lines(certificate), *subject.inspection.notes]
    if certificate.checks:
        lines.append(
            f"The judge gave {counted(cost.judge_answers, 'answer')}, {cost.judge_share:.1%} of what "
            "judging every clip takes."
        )
    if any(check.accepted for check in certificate.checks):
        lines.append(
            "An accepted clip keeps the answer of the referee (the cheap model) unseen, pass or fail."
        )
    if len(certificate.promises) > 1:
        lines += [
            f"{c.name}: {text}" for c, text in zip(certificate.checks, certificate.promises, strict=True)
        ]
    elif certificate.checks:
        lines.append(certificate.statement)
    return [*lines, f"The audit's report is {audit.folder.report}."]


def _verdict_lines(audit: LoadedAudit) -> Iterator[str]:
    certificate, footage = audit.certificate, audit.certificate.groups[0]
    low, high, total = (
        duration(3600 * hours, unit_of=3600 * footage.hours)
        for hours in (footage.good_hours_low, footage.good_hours_high, footage.hours)
    )
    if low == high:
        yield f"{low} of {total} are good."
    elif footage.good_hours is None:
        yield f"Between {low} and {high} of {total} are good."
    else:
        good = duration(3600 * footage.good_hours, unit_of=3600 * footage.hours)
        yield f"About {good} of {total} are good ({low} to {high})."
    if unknown := {gap.episode for gap in certificate.subject.outside if gap.seconds is None}:
        yield f"That leaves out {counted(len(unknown), 'unreadable episode')} of unknown length."
    passing, counts = len(audit.passing_episodes), certificate.episodes
    line = episodes_that_pass(passing, len(audit.episode_records))
    if counts and counts.passing_after_trim > passing:
        line += f", and {counts.passing_after_trim:,} with failing ends trimmed off (`export.trim`)"
    yield f"{line}."
