"""What can be found wrong with an audit's input before any model or person is asked."""

from referee_lab.audit.checks import require_checks_apply
from referee_lab.audit.describe import describe_audit
from referee_lab.audit.earlier import earlier_audits
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.keep_list import ListFiles
from referee_lab.audit.pool import AuditFootage
from referee_lab.config.label_file import LabelFile


def check_input(audit_input: AuditInput) -> None:
    """Refuse bad input. It needs the clips, but no readings, features or measurements, and writes nothing."""
    require_checks_apply(audit_input.settings, audit_input.dataset, audit_input.cache)
    footage = AuditFootage(audit_input)
    describe_audit(audit_input, footage)
    earlier_audits(audit_input)
    ListFiles(audit_input.audits).overrides(
        audit_input.overrides, audit_input.dataset, audit_input.inspected()
    )
    if isinstance(audit_input.settings.judge, LabelFile):
        read_answers(audit_input.settings.judge, audit_input, footage.pools)
