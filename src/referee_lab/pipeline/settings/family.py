"""The settings of the rules that package the evals and report on them."""

from referee_lab.config import Study
from referee_lab.family.design import Design
from referee_lab.pipeline.settings import queries
from referee_lab.report.study.models_used import ModelsUsed


def design(study: Study) -> Design:
    return Design(
        question=study.question,
        referee=queries.gold_query(study),
        candidates=queries.candidate_queries(study),
        candidate_prompt=queries.prompt_for_candidates(study),
        labeller=next(iter(queries.labelling_queries(study)), None),
        label_source=study.label_source,
        labelled_by=study.labelled_by,
        precision=study.precision,
    )


def models_used(study: Study) -> ModelsUsed:
    referee, candidates = queries.gold_query(study), queries.candidate_queries(study)
    further = [
        *queries.labelling_queries(study),
        *queries.router_queries(study),
        *queries.escalation_queries(study),
    ]
    prices = {query.model: study.models[query.model].cost for query in (referee, *candidates, *further)}
    return ModelsUsed(referee, candidates, further, prices, study.escalate_to or study.labeller)
