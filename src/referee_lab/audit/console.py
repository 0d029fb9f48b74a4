"""What the console says when an audit's job ends."""

import logging
from collections.abc import Sequence

from referee_lab.audit.compare_referees import RefereeEstimate
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.keep_list import KeepList
from referee_lab.audit.nights import NothingNew
from referee_lab.audit.results.findings import next_step, summary_lines
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.messages import events
from referee_lab.messages.plurals import counted

log = logging.getLogger(__name__)


def conclude(audit_input: AuditInput) -> list[str]:
    """Renew the list over all nights. Return the audit's summary, and how to train on what is listed."""
    if record := NothingNew.read(AuditFolder(audit_input.root)):
        lines = [record.describe()]
    else:
        lines = summary_lines(audit := load_audit(audit_input.root))
        if audit.certificate.status == "waiting" and not audit_input.settings.only_new:
            return lines
    keep_list = KeepList.for_input(audit_input)
    keep_list.write()
    lines += keep_list.lines()
    if command := keep_list.training_command(audit_input.catalogue().source.commit):
        return [*lines, "To train on it:", f"  {command}"]
    inspection = keep_list.inspection
    if inspection.obstacle and inspection.has_actions and any(o.is_whole for o in keep_list.listing.outcomes):
        lines.append(f"Train on an export (--export FOLDER), and not on the source: {inspection.obstacle}.")
    return lines


def announce(audit_input: AuditInput) -> None:
    """Say how far the audit has come, which episodes pass, what it certifies, and what to do next."""
    if NothingNew.read(AuditFolder(audit_input.root)):
        events.summary("nothing new")
        events.finding("\n".join(conclude(audit_input)))
        return
    audit = load_audit(audit_input.root)
    certificate = audit.certificate
    for warning in certificate.warnings:
        log.warning("%s", warning.text)
    state = certificate.status.replace("_", " ")
    events.summary(
        f"{state}, after {counted(certificate.cost.judge_answers, 'answer')}" if certificate.checks else state
    )
    events.finding("\n".join(conclude(audit_input)))
    events.next_step(next_step(certificate, audit_input.root, audit_input.label_command))


def announce_referees(estimates: Sequence[RefereeEstimate]) -> None:
    """Say what each model would cost as the referee. The cheapest comes first."""
    lines = [
        f"{row.model} differs from the judge on {row.error:.1%} of the sample. The judge would answer about "
        f"{row.judge_share:.0%} ({row.judge_share_low:.0%} to {row.judge_share_high:.0%})"
        + ("." if row.cost is None else f", and all calls would cost {row.cost:,.6g}.")
        for row in estimates
    ]
    events.finding("\n".join(lines))
    events.next_step(
        f"set referee.model to {estimates[0].model}, and run `audit`: a fresh draw certifies it."
    )
