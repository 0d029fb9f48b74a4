"""An audit in a few lines, for the console."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.results.load import LoadedAudit, load_audit
from referee_lab.audit.results.warnings import duration
from referee_lab.audit.store.certificate import Certificate
from referee_lab.config import Dataset, local_folder
from referee_lab.episodes_passing import episodes_that_pass
from referee_lab.plurals import counted

_MOST_LISTED, _TRAINABLE = 200, "v3.0"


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
    lines.append(state_line(certificate))
    if certificate.status != "waiting":
        lines += _verdict_lines(audit)
    for measured in certificate.measured:
        on_camera = f" on {measured.camera}" if len({m.camera for m in certificate.measured}) > 1 else ""
        lines.append(
            f"{measured.name}{on_camera}: {measured.failing:,} of {counted(measured.clips, 'clip')}."
        )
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
    passing, counts = len(audit.passing_episodes), certificate.episodes
    line = episodes_that_pass(passing, len(audit.episode_records))
    if counts and counts.passing_after_trim > passing:
        line += f", and {counts.passing_after_trim:,} with failing ends trimmed off (`export.trim`)"
    yield f"{line}."


def closing_lines(given: AuditInput) -> list[str]:
    """Give an audit's summary and then, for a LeRobot dataset, how to train on what passes."""
    audit = load_audit(given.root)
    lines = summary_lines(audit)
    if command := training_line(audit, given.dataset):
        passing = f"the {counted(len(audit.passing_episodes), 'passing episode')}"
        if given.catalogue().version == _TRAINABLE:
            return [*lines, f"To train on {passing}, add your policy to:", f"  {command}"]
        return [*lines, f"lerobot-train reads only {_TRAINABLE}. The `export` target writes {passing} in it."]
    return lines


def training_line(audit: LoadedAudit, dataset: Dataset) -> str | None:
    """Give the arguments with which `lerobot-train` reads the passing episodes of a LeRobot dataset."""
    episodes = [] if audit.certificate.status == "waiting" else audit.passing_episodes
    if not episodes or not isinstance(episodes[0], int):
        return None
    if folder := local_folder(dataset.source):
        words = [f"--dataset.repo_id=local/{folder.resolve().name}", f"--dataset.root={folder.resolve()}"]
    else:
        words = [f"--dataset.repo_id={dataset.source}"]
        if revision := audit.certificate.subject.revision:
            words.append(f"--dataset.revision={revision}")
    command = shlex.join(["lerobot-train", *words])
    if len(episodes) <= _MOST_LISTED:
        return f"{command} --dataset.episodes='{json.dumps(episodes, separators=(',', ':'))}'"
    return f'{command} --dataset.episodes="$({_print_episodes(audit.folder.root)})"'


def _print_episodes(root: Path) -> str:
    code = "import sys, referee_lab; print(referee_lab.load_audit(sys.argv[1]).passing_episodes)"
    return shlex.join(["python", "-c", code, str(root)])
