"""Step 1: turns an audit's input into its pools, and into the values that the other steps need."""

from collections.abc import Sequence
from dataclasses import dataclass

from referee_lab.audit.describe import describe_audit
from referee_lab.audit.earlier import Earlier, earlier_audits
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.pool import AuditFootage
from referee_lab.audit.results.decisions import Decider
from referee_lab.audit.steps.examples import rig_changes


@dataclass(frozen=True)
class Prepared:
    """What an audit works on."""

    footage: AuditFootage
    earlier: Sequence[Earlier]
    decider: Decider
    """It holds the clips' lists, and what the certificate says of its subject."""


def prepare(audit_input: AuditInput) -> Prepared:
    """Load the clips and the earlier audits, and refuse bad input. It writes nothing."""
    footage, earlier = AuditFootage(audit_input), earlier_audits(audit_input)
    subject = describe_audit(audit_input, footage)
    if earlier:
        changes = list(rig_changes(earlier[-1], subject.rig, footage.pools))
        subject = subject.model_copy(update={"rig_changes": changes})
    return Prepared(footage, earlier, Decider(footage.clip_lists(), subject))
