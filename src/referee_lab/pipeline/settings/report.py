"""The settings of the rule that writes the study's report."""

from referee_lab.config import DEV, TRAIN, Study
from referee_lab.config.labels import labeller_of
from referee_lab.family.pairs import routed_pair
from referee_lab.pipeline.params import Pick, RuleSettings
from referee_lab.pipeline.settings import queries
from referee_lab.report.study.models_used import TARGETS, ModelsUsed


def models_used(study: Study) -> ModelsUsed:
    pair = routed_pair(study)
    referee, prompted = queries.gold_query(study, pair), queries.candidate_queries(study, pair)
    further = [
        *queries.labelling_queries(study, pair),
        *queries.router_queries(study, pair),
        *queries.escalation_queries(study, pair),
    ]
    training = []
    if study.train:
        training = [*queries.labelling_queries(study, pair, TRAIN), queries.gold_query(study, pair, TRAIN)]
    prices = {query.model: query.backend.model.cost for query in (referee, *prompted, *further, *training)}
    stronger = study.escalate_to or labeller_of(study.labels_of(pair.question.name, DEV))
    command = study.run_command(TARGETS)
    return ModelsUsed(
        referee, prompted, further, training, prices, stronger, study.route is not None, command
    )


REPORT_PICKS: dict[str, Pick] = {"models": models_used, "pair": routed_pair}
RULES = {"report": RuleSettings(["report.py"], REPORT_PICKS)}
