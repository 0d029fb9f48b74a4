"""The settings of the rule that counts a run's calls."""

from referee_lab.audit.checks import cuts_of
from referee_lab.audit.settings import audit_settings
from referee_lab.config import DEV, Study
from referee_lab.family.pairs import routed_pair
from referee_lab.pipeline.params import RuleSettings
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.asking import STUDY_ROLES, study_asking
from referee_lab.pipeline.settings.audit import audit_asking
from referee_lab.pipeline.settings.audit_footage import audited_footage, checks_footage
from referee_lab.pipeline.settings.footage import ROUTE, sample_footage
from referee_lab.questions.queries import ROUTE_CALL
from referee_lab.report.estimate import PlannedCalls


def planned_calls(study: Study) -> PlannedCalls:
    """Return the calls that the config's default targets would make, and those of `route` if it has one."""
    calls, purposes = [], {}
    if "seal" in study.default_targets:
        calls += [query for role in STUDY_ROLES for query in study_asking(study, role).queries]
        for question in study.questions:
            of = f' of "{question.name}"' if len(study.entries) > 1 else ""
            for split in study.splits:
                purpose = "the study" if split == DEV else "the training split"
                purposes[sample_footage(question, split)] = purpose + of
    routes = "route" in study.default_targets or (not study.audit and study.route is not None)
    if routes:
        pair = routed_pair(study)
        calls += queries.asked_once(study, pair, ROUTE_CALL, pair.referee, ROUTE)
        purposes[ROUTE] = "`route`"
    strong = queries.backend_of(study, study.escalate_to) if routes and study.escalate_to else None
    if not study.audit:
        return PlannedCalls(calls, purposes, (ROUTE, strong) if strong else None)
    audit = audit_settings(study)
    calls += audit_asking(study).queries
    for name, cut in zip(checks_footage(study), cuts_of(audit, study.dataset.camera), strict=True):
        purposes[name] = f"the audit of {cut.camera}" if cut.camera else "the audit"
        if cut.per == "episode":
            purposes[name] += ", one for each episode"
    judge = queries.backend_of(study, audit.judge_model) if audit.judge_model else None
    return PlannedCalls(calls, purposes, None, audit, audited_footage(study), judge)


RULES = {"estimate": RuleSettings(["estimate.py"], unwatched={"planned": planned_calls})}
