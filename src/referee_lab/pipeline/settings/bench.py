"""The settings of the rules that fit the learned candidate and score the candidates."""

from referee_lab.config import TRAIN, Study
from referee_lab.family.pairs import pairs_of, routed_pair
from referee_lab.pipeline.params import RuleSettings
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.embedding import Embedding


def learning_features(study: Study) -> Embedding | None:
    return Embedding(study.probe, "grid", study.cache) if study.learned_candidates else None


RULES = {
    "embed_splits": RuleSettings(["embed_splits.py"], {"embedding": learning_features}, is_batch=True),
    "learn": RuleSettings(
        ["learn.py"],
        {
            "names": lambda study: study.learned_candidates,
            "referee": lambda study: queries.gold_query(study, routed_pair(study), TRAIN),
            "embedding": learning_features,
        },
        is_needed=lambda study: bool(study.learned_candidates),
    ),
    "baselines": RuleSettings(
        ["baselines.py"],
        {
            "pairs": pairs_of,
            "prompted": lambda study: [queries.candidate_queries(study, pair) for pair in pairs_of(study)],
            "names": lambda study: [candidate.name for candidate in study.all_candidates],
            "learned": lambda study: study.learned_candidates,
            "precision": lambda study: study.precision,
        },
    ),
}
