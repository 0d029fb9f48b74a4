"""An audit's report.html."""

from referee_lab.audit.certificate import read_certificate
from referee_lab.audit.live import OpenAudit
from referee_lab.files import write_text
from referee_lab.report.rendering import TEMPLATES


def write_audit_pages(audit: OpenAudit) -> None:
    """From the files that the audit has just written."""
    page = TEMPLATES.get_template("audit.html").render(certificate=read_certificate(audit.folder))
    write_text(audit.folder.report, page)
