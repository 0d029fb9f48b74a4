"""The settings of the rules that fit the learned candidate, run users' functions and score them all."""

from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import TRAIN, Candidate, Study, file_name
from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.errors import UserError
from referee_lab.family.pairs import pairs_of
from referee_lab.messages import events
from referee_lab.pipeline.params import RuleSettings, Upcoming
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.questions.queries import AGREEMENT, ROUTE_CALL, Query
from referee_lab.routing.router_inputs import PairQueries
from referee_lab.storage.tables import read_table


@dataclass(frozen=True)
class UsersCandidate:
    """A candidate that is a user's function or file of scores. Editing that file runs its rule again."""

    candidate: Candidate

    def files(self) -> list[Path]:
        return [self.candidate.source] if self.candidate.source else []

    def check_ready(self, upcoming: Upcoming) -> None:
        for file in self.files():
            if not file.is_file():
                raise UserError(
                    f'candidates: "{self.candidate.name}" names {file}, but there is no such file. '
                    f"Check the path, which starts at {Path.cwd()}."
                )
        if self.candidate.file:
            next(read_table(self.candidate.file, ["id", "score"], ["question", "referee"]), None)


class LearningFeatures(Embedding):
    """The features that the learned candidate is fitted on. The study can do without them."""

    def check_ready(self, upcoming: Upcoming) -> None:
        try:
            super().check_ready(upcoming)
        except UserError as error:
            events.log.warning("Nothing will be learned from `train`: %s", error)


def learned_names(study: Study) -> list[str]:
    """Name what is fitted on the training split: the learned candidates, and `question only`."""
    return [*study.learned_candidates, QUESTION_ONLY] if study.train else []


def learning_features(study: Study) -> Embedding:
    return LearningFeatures(study.probe, "grid", study.cache)


def probe_features(study: Study) -> Embedding | None:
    """Return how the scored clips are embedded for `probe`, or None if the study has none."""
    return Embedding(study.probe, "pooled", study.cache) if "probe" in study.routers else None


def users_candidates(study: Study, kind: str) -> list[UsersCandidate]:
    return [UsersCandidate(candidate) for candidate in study.all_candidates if candidate.kind == kind]


def _function(study: Study, name: str) -> UsersCandidate:
    for function in users_candidates(study, "function"):
        if file_name(function.candidate.name) == name:
            return function
    raise UserError(f'candidates: no function is named "{name}".')


def gold_queries(study: Study) -> list[tuple[tuple[str, str], Query, Query | None]]:
    """Return each pair's key, with its referee's repeats about dev and about train, if there is one."""
    return [
        (
            pair.key,
            queries.gold_query(study, pair),
            queries.gold_query(study, pair, TRAIN) if study.train else None,
        )
        for pair in pairs_of(study)
    ]


def pair_queries(study: Study, with_stronger: bool = False) -> list[PairQueries]:
    """Return what was asked about each pair's scored clips."""
    found = []
    for pair in pairs_of(study):
        further = {query.task: query for query in queries.router_queries(study, pair)}
        stronger = queries.escalation_queries(study, pair) if with_stronger else []
        found.append(
            PairQueries(
                key=pair.key,
                repeats=queries.gold_query(study, pair),
                at_temperature_zero=further.get(pair.task(ROUTE_CALL)),
                extra_samples=further.get(pair.task(AGREEMENT)),
                stronger=next(iter(stronger), None),
                candidates=queries.candidate_queries(study, pair),
            )
        )
    return found


RULES = {
    "embed_splits": RuleSettings(["embed_splits.py"], {"embedding": learning_features}, is_batch=True),
    "learn": RuleSettings(
        ["learn.py"],
        {"names": learned_names, "pairs": gold_queries, "embedding": learning_features},
        is_needed=lambda study: bool(study.train),
    ),
    "function": RuleSettings(
        ["function.py"], {"function": _function, "pairs": lambda study, name: gold_queries(study)}
    ),
    "baselines": RuleSettings(
        ["baselines.py"],
        {
            "pairs": pair_queries,
            "candidates": lambda study: study.all_candidates,
            "score_files": lambda study: users_candidates(study, "file"),
            "has_training": lambda study: bool(study.train),
            "embedding": probe_features,
            "precision": lambda study: study.precision,
        },
    ),
}
