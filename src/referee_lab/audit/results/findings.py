"""What an audit found, in the sentences that its page, its history and the console all use."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from referee_lab.audit.results.found import Finding, habits, measured_findings
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import duration
from referee_lab.audit.results.wording import kept_clause, percent
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.clip_lists import read_timeline
from referee_lab.footage.keeping.listing import episodes_that_pass
from referee_lab.messages.plurals import counted


@dataclass(frozen=True)
class Findings:
    """An audit's first screen."""

    state: str
    is_complete: bool
    habits: list[str]
    """Checks that fail most of the footage."""
    kept: list[str]
    """The episodes that pass, and then the good hours. It is empty while the audit waits."""
    found: list[Finding]
    promised: list[str]
    not_promised: str


def findings_of(audit: LoadedAudit) -> Findings:
    """Say where a written audit stands, what passes, what was dropped, and what is and is not promised."""
    certificate = audit.certificate
    has_verdicts = certificate.status != "waiting"
    found = [*(_by_questions(audit) if has_verdicts else ()), *measured_findings(certificate)]
    return Findings(
        state=state_line(certificate),
        is_complete=is_complete(certificate),
        habits=list(habits(certificate)),
        kept=[*_passing(audit), _good_hours(certificate)] if has_verdicts else [],
        found=[*found, *(Finding(None, note) for note in certificate.subject.inspection.notes)],
        promised=_promised(certificate),
        not_promised=_not_promised(certificate),
    )


def summary_lines(audit: LoadedAudit) -> list[str]:
    """Give the findings as lines for the console."""
    certificate, findings = audit.certificate, findings_of(audit)
    subject, cost = certificate.subject, certificate.cost
    lines = [" ".join(filter(None, [f"The audit of {subject.footage}.", subject.attribution]))]
    lines += [*findings.habits, *([findings.state] if certificate.checks else []), *findings.kept]
    lines += [finding.text for finding in findings.found]
    if certificate.checks:
        lines.append(
            f"The judge gave {counted(cost.judge_answers, 'answer')}, {cost.judge_share:.1%} of what "
            "judging every clip takes."
        )
        lines += [*findings.promised, findings.not_promised]
    return [*lines, f"The audit's report is {audit.folder.report}."]


def is_complete(certificate: Certificate) -> bool:
    """Tell whether the audit is done, with a final answer of the judge or the referee for every clip."""
    return certificate.status == "done" and not any(check.open for check in certificate.checks)


def is_blind(certificate: Certificate) -> bool:
    """Tell whether a page must keep the referee's answers from people who have yet to give theirs.

    That takes in good hours: where a group passes or fails whole, they give away each of its answers.
    """
    return certificate.status == "waiting" and not certificate.subject.settings.judge_model


def state_line(certificate: Certificate) -> str:
    """Say whether the audit is done, and if not, what it lacks."""
    checks = certificate.checks
    lacking = sum(check.lacking for check in checks)
    clips = "1 clip has" if lacking == 1 else f"{lacking:,} clips have"
    if len(checks) > 1:
        clips = f"counting each question apart, {clips}"
    if certificate.status == "waiting":
        left = f"{clips} no answer yet" if lacking else "every clip has an answer, and some are being checked"
        return f"Waiting for the judge: {left}."
    if certificate.out_of_budget:
        left = f"{clips} no answer" if lacking else "more kept episodes are still to be watched"
        return f"The budget ran out, and {left}."
    if unsure := sum(check.open - check.escalated for check in checks):
        return f"The judge has finished, but could not tell {counted(unsure, 'time')}."
    if escalated := sum(check.escalated for check in checks):
        return f"Done, with {counted(escalated, 'escalated answer')} outside the promise."
    return "Done."


def next_step(certificate: Certificate, folder: Path, label_command: str) -> str:
    """Say the one thing to do next, for the audit in `folder`."""
    settings = certificate.subject.settings
    if certificate.out_of_budget:
        return "raise audit.budget and run the audit again, which goes on with the same draw."
    if certificate.status == "done":
        return f"`referee-lab verify {shlex.quote(str(folder))}` checks the audit anywhere."
    if settings.judge_file:
        wanted = folder / "wanted.csv"
        return (
            f"add answers for the clips in {wanted} to {settings.judge_file.name}, and run the audit again."
        )
    if settings.judge_model:
        return "run the audit again, which asks the judge only for what is missing."
    return f"`{label_command}` opens the labelling app."


def _passing(audit: LoadedAudit) -> Iterator[str]:
    passing, counts = set(audit.passing_episodes), audit.certificate.episodes
    line = episodes_that_pass(len(passing), len(audit.episode_records))
    if passing and counts:
        timeline = read_timeline(audit.folder)
        clips = zip(timeline.episode_of_each_clip(), timeline.starts, timeline.ends, strict=True)
        line += f" ({duration(sum(end - start for episode, start, end in clips if episode in passing))})"
    yield f"{line}."
    if counts and counts.passing_after_trim > len(passing):
        yield f"With failing ends trimmed off (`export.trim`), that is {counts.passing_after_trim:,}."


def _good_hours(certificate: Certificate) -> str:
    footage = certificate.groups[0]
    low, good, high, total = (
        duration(3600 * (hours or 0), unit_of=3600 * footage.hours)
        for hours in (footage.good_hours_low, footage.good_hours, footage.good_hours_high, footage.hours)
    )
    if low == high:
        line = f"Clip by clip, {low} of {total} are good."
    elif footage.good_hours is None:
        line = f"Clip by clip, roughly {low} to {high} of {total} are good."
    else:
        line = f"Clip by clip, about {good} of {total} are good (roughly {low} to {high})."
    if unknown := {gap.episode for gap in certificate.subject.outside if gap.seconds is None}:
        line += f" That leaves out {counted(len(unknown), 'unreadable episode')} of unknown length."
    return line


def _by_questions(audit: LoadedAudit) -> Iterator[Finding]:
    """Count the dropped episodes in which each question fails, and those that only lack an answer."""
    checks = audit.certificate.checks
    if not checks:
        return
    dropped = {row.episode: row for row in audit.episode_records if not row.passed}
    failed_in = defaultdict(set)
    for span in (span for span in audit.failures if span.episode in dropped):
        failed_in[span.check].add(span.episode)
    for check in checks:
        episodes = len(failed_in[check.name])
        text = f"fails in {counted(episodes, 'dropped episode')}" if episodes else "drops no episode"
        yield Finding(check.name if episodes else None, f"{check.name}: {text}.")
    if undecided := sum(row.open > 0 and row.passing + row.open == row.clips for row in dropped.values()):
        yield Finding(None, f"Dropped only for clips with no final answer: {counted(undecided, 'episode')}.")


def _promised(certificate: Certificate) -> list[str]:
    lines, kept = certificate.promises[:1], certificate.kept_episodes
    if all(check.unanswered == check.clips for check in certificate.checks):
        return [certificate.statement]
    if len(certificate.promises) > 1:
        pairs = zip(certificate.checks, certificate.promises, strict=True)
        lines = [f"{check.name}: {text}" for check, text in pairs]
    if kept and kept.kept and kept.bad_bound < 1:
        lines.append(
            f"With {percent(certificate.subject.settings.confidence)} confidence, {kept_clause(kept)}."
        )
    if any(check.accepted for check in certificate.checks):
        lines.append(
            "An accepted clip keeps the answer of the referee (the cheap model) unseen, pass or fail."
        )
    return lines


def _not_promised(certificate: Certificate) -> str:
    if not certificate.checks:
        return "An episode that passes may have a flaw that no check measures."
    if certificate.kept_episodes:
        return "Nothing is promised about any one episode, or about the judge's own mistakes."
    if is_complete(certificate) and not any(check.accepted for check in certificate.checks):
        return "Nothing is promised about the judge's own mistakes."
    return "How many kept episodes are bad has no bound. To get one, set `audit.max_bad_episodes`."
