"""Step 4: derives an audit's results from its evidence, for a session and for `verify` alike."""

from referee_lab.audit.results.decisions import Decider
from referee_lab.audit.results.derive import AuditResults, StoredEvidence
from referee_lab.audit.state import untrained_states
from referee_lab.audit.steps.plan import Plan


def derive_results(evidence: StoredEvidence, decider: Decider, plan: Plan | None) -> AuditResults:
    """Return the tables and the certificate. There is no `plan` while a referee is being trained."""
    if plan:
        return AuditResults(evidence, decider, plan.states, plan.size > 0, plan.kept_episodes)
    subject = decider.subject
    states = untrained_states(subject.settings, subject.judge.identity, decider.lists.pool, evidence.entries)
    return AuditResults(evidence, decider, states, is_waiting=bool(states), kept_episodes=None)
