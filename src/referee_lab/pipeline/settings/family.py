"""The settings of the rules that package the evals and report on them."""

import shlex

from referee_lab.config import Study
from referee_lab.family.design import Candidates, Design, SplitDesign
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.report.study.models_used import TARGETS, ModelsUsed


def candidates(study: Study) -> Candidates:
    names = [candidate.name for candidate in study.all_candidates]
    return Candidates(names, queries.candidate_queries(study), study.learned_candidates)


def train_design(study: Study) -> SplitDesign | None:
    if not study.train:
        return None
    training = study.for_training()
    referee, *labellers = queries.for_training(
        [queries.gold_query(study), *queries.labelling_queries(training)]
    )
    return SplitDesign(referee, labellers[0] if labellers else None, training.label_source)


def learning_features(study: Study) -> Embedding | None:
    return Embedding(study.probe, "grid", study.cache) if study.learned_candidates else None


def design(study: Study) -> Design:
    """Return what the two evals state about how they were made."""
    labeller = next(iter(queries.labelling_queries(study)), None)
    return Design(
        question=study.question,
        dev=SplitDesign(queries.gold_query(study), labeller, study.label_source),
        train=train_design(study),
        candidates=candidates(study),
        candidate_prompt=queries.prompt_for_candidates(study),
        labelled_by=study.labelled_by,
        precision=study.precision,
    )


def models_used(study: Study, *config_files: str) -> ModelsUsed:
    """Return the report's settings. `config_files` are those that its commands must name."""
    referee, prompted = queries.gold_query(study), queries.candidate_queries(study)
    further = [
        *queries.labelling_queries(study),
        *queries.router_queries(study),
        *queries.escalation_queries(study),
    ]
    train = train_design(study)
    training = [query for query in (train.labeller, train.referee) if query] if train else []
    prices = {query.model: query.backend.model.cost for query in (referee, *prompted, *further, *training)}
    flag = shlex.join(["--configfile", *config_files]) if config_files else ""
    command = f"referee-lab run {TARGETS} {flag}".strip()
    stronger = study.escalate_to or study.labeller
    return ModelsUsed(
        referee, prompted, further, training, prices, stronger, study.route is not None, command
    )
