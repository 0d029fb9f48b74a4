"""The settings of the rule that counts a run's calls."""

from referee_lab.audit.settings import audit_settings, cuts_of
from referee_lab.config import Study
from referee_lab.family.splits import TRAIN
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.asking import asking
from referee_lab.pipeline.settings.audit_footage import audited_footage, checks_footage
from referee_lab.pipeline.settings.footage import ROUTE, STUDY
from referee_lab.questions.queries import ROUTE_CALL
from referee_lab.report.estimate import PlannedCalls


def planned_calls(study: Study) -> PlannedCalls:
    """Return the calls that the config's default targets would make, and those of `route` if it has one."""
    calls, purposes = [], {}
    if "seal" in study.default_targets:
        roles = ("truth", "referee", "candidates", "escalate")
        calls += [(STUDY, query) for role in roles for query in asking(study, role).queries]
        purposes[STUDY] = "the study"
        if study.train:
            calls += [
                (TRAIN, query)
                for role in ("train_truth", "train_referee")
                for query in asking(study, role).queries
            ]
            purposes[TRAIN] = "the training split"
    routes = "route" in study.default_targets or (not study.audit and study.route is not None)
    if routes:
        calls += [
            (ROUTE, query) for query in queries.asked_once(study, ROUTE_CALL, queries.referee_of(study).model)
        ]
        purposes[ROUTE] = "`route`"
    strong = queries.backend_of(study, study.escalate_to) if routes and study.escalate_to else None
    if not study.audit:
        return PlannedCalls(calls, purposes, (ROUTE, strong) if strong else None)
    audit, footage = audit_settings(study), audited_footage(study)
    calls += [(footage[query.task], query) for query in asking(study, "audit_referee").queries]
    for name, cut in zip(checks_footage(study), cuts_of(audit, study.dataset.camera), strict=True):
        purposes[name] = f"the audit of {cut.camera}" if cut.camera else "the audit"
        if cut.per == "episode":
            purposes[name] += ", one for each episode"
    judge = queries.backend_of(study, audit.judge_model) if audit.judge_model else None
    return PlannedCalls(calls, purposes, None, audit, footage, judge)
