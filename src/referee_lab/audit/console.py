"""What the console says when an audit's job ends."""

import logging
from collections.abc import Sequence

from referee_lab import events
from referee_lab.audit.compare_referees import RefereeEstimate
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import Audit

log = logging.getLogger(__name__)


def announce(certificate: Certificate, audit: Audit, folder: AuditFolder) -> None:
    """Say how far the audit has come, what it certifies, and what to do next."""
    for caution in certificate.warnings:
        log.warning("%s", caution.text)
    cost = certificate.cost
    events.summary(f"{certificate.status}, after {cost.judge_answers:,} answers")
    decided = sum(check.clips - check.open for check in certificate.checks)
    counted = "clips" if len(certificate.checks) == 1 else "checks of a clip"
    answered = (
        f"{decided:,} of {cost.all_answers:,} {counted} are decided, for {cost.judge_answers:,} answers of "
        f"the judge: {cost.judge_share:.1%} of what judging all takes."
    )
    footage = " ".join(
        filter(None, [f"The audit of {certificate.subject.footage}.", certificate.subject.attribution])
    )
    events.finding(f"{footage}\n{answered}\n{certificate.statement}\nThe audit's report is {folder.report}.")
    if certificate.status == "done":
        events.next_step(f"`referee-lab verify {folder.root}` checks the certificate anywhere.")
    elif audit.judge_file:
        events.next_step(
            f"add answers for the clips in {folder.wanted} to {audit.judge_file}, and run this again."
        )
    else:
        events.next_step(
            "run this again." if audit.judge_model else "`referee-lab label` opens the labelling app."
        )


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
