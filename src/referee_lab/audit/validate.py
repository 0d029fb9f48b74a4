"""What can be found wrong with an audit's input before any model or person is asked."""

from referee_lab.audit.checks import require_checks_apply
from referee_lab.audit.describe import describe_audit
from referee_lab.audit.earlier import earlier_audits
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.keep_list import ListFiles
from referee_lab.audit.pool import AuditFootage
from referee_lab.config.label_file import LabelFile


def check_input(given: AuditInput) -> None:
    """Refuse bad input. It needs the clips, but no readings, features or measurements, and writes nothing."""
    require_checks_apply(given.settings, given.dataset, given.cache)
    footage = AuditFootage(given)
    describe_audit(given, footage)
    earlier_audits(given)
    ListFiles(given.audits).overrides(given.overrides, given.dataset, given.inspected())
    if isinstance(given.settings.judge, LabelFile):
        read_answers(given.settings.judge, given, footage.pools)
