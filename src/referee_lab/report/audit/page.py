"""Writes an audit's report.html, one page that needs no network."""

import math

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import FEW
from referee_lab.audit.results.wording import rounded_up
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import FORMAT
from referee_lab.audit.verify import seal_audit
from referee_lab.report.audit.doubt import doubt_plot
from referee_lab.report.audit.footage import footage_of
from referee_lab.report.audit.headline import headline, hours_plot, is_blind
from referee_lab.report.audit.history import write_history
from referee_lab.report.rendering import MAX_ROWS, TEMPLATES
from referee_lab.storage.files import write_text

_PLOTTED_GROUPS = 30


def publish_audit(session: AuditSession) -> Certificate:
    """Write the audit's files, its report and its seal, and then the history."""
    certificate = session.write()
    if certificate.format == FORMAT:  # A finished audit of an earlier one keeps its page and its seal.
        write_report(session)
        seal_audit(session.folder.root)
    write_history(session.folder.root.parent)
    return certificate


def write_report(session: AuditSession) -> None:
    """Render the report from the files that the session has just written."""
    written = LoadedAudit(session.folder)
    certificate = written.certificate
    groups = sorted(certificate.groups[1:], key=_most_that_is_good)[:MAX_ROWS]
    page = TEMPLATES.get_template("audit/page.html").render(
        certificate=certificate,
        headline=headline(certificate),
        next_step=_next_step(certificate),
        at_most=rounded_up,
        few_drawn=FEW,
        learning=any(check.attempt > len(certificate.attempts) for check in certificate.checks),
        doubt={state.check.name: doubt_plot(state) for state in session.states()},
        groups=groups,
        hours_plot=hours_plot(
            (row.group, row) for row in [*certificate.groups[:1], *groups[:_PLOTTED_GROUPS]]
        ),
        footage=None if is_blind(certificate) else footage_of(written, session.keyframes),
    )
    write_text(session.folder.report, page)


def _most_that_is_good(row: GroupHours) -> float:
    """Rank a group by its interval's high end, so that it comes first only where the draw shows it bad."""
    return row.good_hours_high / row.hours if row.hours else math.inf


def _next_step(certificate: Certificate) -> str:
    settings = certificate.subject.settings
    if certificate.status == "waiting":
        if settings.judge_file:
            return f"Answer the clips of wanted.csv in {settings.judge_file.name}, and run the audit again."
        if settings.judge_model:
            return "Run the audit again: it asks the judge only for what is missing."
        return "`referee-lab label` opens the labelling app, which asks for the remaining answers."
    if certificate.out_of_budget:
        return "Raise `budget` and run the audit again to decide more clips. No answer is lost."
    return "keep.json lists what to train on, and `referee-lab verify` checks this folder anywhere."
