"""An audit's report.html: one page that needs no network."""

from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import FEW
from referee_lab.audit.results.wording import rounded_up
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.certificate import Certificate
from referee_lab.report.audit.doubt import doubt_plot
from referee_lab.report.audit.footage import footage_of
from referee_lab.report.audit.history import write_history
from referee_lab.report.audit.hours import hours_plot, is_blind
from referee_lab.report.rendering import MAX_ROWS, TEMPLATES
from referee_lab.storage.files import write_text


def _next_step(certificate: Certificate) -> str:
    settings, checks = certificate.subject.settings, certificate.checks
    if certificate.status == "waiting":
        if settings.judge_file:
            return f"Answer the clips of wanted.csv in {settings.judge_file.name}, and run the audit again."
        if settings.judge_model:
            return "Run the audit again: it asks the judge only for what is missing."
        return "`referee-lab label` opens the labelling app, which asks for the remaining answers."
    if any(check.unanswered for check in checks):
        return "Raise `budget` and run the audit again to decide more clips. No answer is lost."
    return (
        "Take the final answers from decisions.csv, or set `export.audit` to export the passing episodes. "
        "`referee-lab verify` checks this folder anywhere."
    )


def write_audit_pages(audit: AuditSession) -> None:
    """The report and the history, from the files that the audit has just written."""
    written = LoadedAudit(audit.folder)
    certificate = written.certificate
    page = TEMPLATES.get_template("audit.html").render(
        certificate=certificate,
        at_most=rounded_up,
        few_drawn=FEW,
        next_step=_next_step(certificate),
        learning=certificate.checks[0].attempt > len(certificate.attempts),
        doubt={state.check.name: doubt_plot(state) for state in audit.states()},
        hours_plot=hours_plot((row.group, row) for row in certificate.groups[:MAX_ROWS]),
        footage=None if is_blind(certificate) else footage_of(written, audit.pools),
    )
    write_text(audit.folder.report, page)
    write_history(audit.folder.root.parent)
