"""The settings of the rules that derive gold, package the evals and validate them."""

from referee_lab.config import DEV, TRAIN, Study
from referee_lab.config.labels import label_source
from referee_lab.family.design import Design, SplitDesign
from referee_lab.family.pairs import Pair, pairs_of
from referee_lab.pipeline.params import RuleSettings
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.report import REPORT_PICKS
from referee_lab.questions.queries import Query


def split_design(study: Study, pair: Pair, split: str) -> SplitDesign:
    """Return who labels one of a pair's splits, and what its referee is asked."""
    labeller = next(iter(queries.labelling_queries(study, pair, split)), None)
    source = label_source(study.labels_of(pair.question.name, split))
    return SplitDesign(queries.gold_query(study, pair, split), labeller, source)


def designs(study: Study) -> list[Design]:
    """Return what each pair's two evals state about how they were made."""
    return [
        Design(
            pair=pair,
            dev=split_design(study, pair, DEV),
            train=split_design(study, pair, TRAIN) if study.train else None,
            candidates=queries.candidate_queries(study, pair),
            candidate_prompt=queries.prompt_for_candidates(study, pair),
            labelled_by=study.labelled_by,
            precision=study.precision,
        )
        for pair in pairs_of(study)
    ]


def _referee_queries(study: Study) -> list[list[Query]]:
    return [queries.referee_queries(study, pair) for pair in pairs_of(study)]


RULES = {
    "gold": RuleSettings(
        ["gold.py"],
        {"pairs": pairs_of, "asked": _referee_queries},
    ),
    "environments": RuleSettings(["environments.py"], {"designs": designs, "asked": _referee_queries}),
    # A family that fails still gets its report.
    "validate": RuleSettings(["validate_family.py"], unwatched=REPORT_PICKS),
}
