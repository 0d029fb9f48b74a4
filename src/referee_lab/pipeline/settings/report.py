"""The settings of the rule that writes the study's report."""

from referee_lab.config import DEV, TRAIN, Study
from referee_lab.config.labels import labeller_of
from referee_lab.family.pairs import Pair, pairs_of, routed_pair
from referee_lab.pipeline.params import Pick, RuleSettings
from referee_lab.pipeline.settings import queries
from referee_lab.report.study.models_used import TARGETS, ModelsUsed, ReportSettings


def _models_used(study: Study, pair: Pair) -> ModelsUsed:
    further = [
        *queries.labelling_queries(study, pair),
        *queries.router_queries(study, pair),
        *queries.escalation_queries(study, pair),
    ]
    training = []
    if study.train:
        training = [*queries.labelling_queries(study, pair, TRAIN), queries.gold_query(study, pair, TRAIN)]
    return ModelsUsed(
        pair, queries.gold_query(study, pair), queries.candidate_queries(study, pair), further, training
    )


def report_settings(study: Study) -> ReportSettings:
    pairs, routed = [_models_used(study, pair) for pair in pairs_of(study)], routed_pair(study)
    return ReportSettings(
        pairs=pairs,
        prices={query.model: query.backend.model.cost for models in pairs for query in models.queries},
        stronger=study.escalate_to or labeller_of(study.labels_of(routed.question.name, DEV)),
        routed=routed.key if study.route else None,
        max_error=study.routing.max_error,
        command=study.run_command(TARGETS),
    )


REPORT_PICKS: dict[str, Pick] = {"report": report_settings}
RULES = {"report": RuleSettings(["report.py"], REPORT_PICKS)}
