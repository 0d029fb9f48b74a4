"""The settings of the rules that call models. Each such rule's name is the `role` wildcard of its batches."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from referee_lab.config import Clips, Study, file_name
from referee_lab.family.pairs import Pair, pairs_of, routed_pair
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.pipeline.params import RuleSettings, Upcoming
from referee_lab.pipeline.preflight import check_models
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.footage import ROUTE, samples
from referee_lab.questions.ask import QueryGroup
from referee_lab.questions.collect import Tolerance
from referee_lab.questions.queries import AGREEMENT, ESCALATION, ROUTE_CALL, UNLABELLED, Query, extra_repeats
from referee_lab.routing.router_inputs import RouterInUse
from referee_lab.storage.records import PairKey


def _labelling_queries(study: Study, pair: Pair) -> list[Query]:
    return [query for split in study.splits for query in queries.labelling_queries(study, pair, split)]


STUDY_ROLES: dict[str, Callable[[Study, Pair], list[Query]]] = {
    "truth": _labelling_queries,
    "referee": queries.referee_queries,
    "candidates": queries.candidate_queries,
    "escalate": queries.escalation_queries,
}
"""What each of the study's rules asks for one pair, in the order in which they run."""


@dataclass(frozen=True)
class Asking:
    """What one rule asks, of all its models."""

    queries: Sequence[Query]
    tolerance: Tolerance
    clips: Clips = field(compare=False)
    expected_clips: int | None = field(default=None, compare=False)
    later: Sequence[Query] = field(default=(), compare=False)
    """Later rules' queries. A model that had to be loaded answers its own now, to spare a second load."""
    gold: Mapping[str, PairKey] = field(default_factory=dict)
    """The pair whose gold a task's answers are scored against."""
    router: RouterInUse | None = None
    """A router that may need further samples of the referee."""

    @property
    def backends(self) -> dict[str, Backend]:
        """By the `model` wildcard."""
        return {file_name(query.answered_by.name): query.answered_by for query in self.queries}

    def files(self) -> list[Path]:
        weights = [file for backend in self.backends.values() for file in backend.named_files()]
        return [*weights, *(self.router.files() if self.router else [])]

    def check_ready(self, upcoming: Upcoming) -> None:
        needed = {"all": None, "one": 1, "none": 0}[self.tolerance.needs]
        check_models(self.backends.values(), self.clips, upcoming.runs_here, needed)

    def all_queries(self) -> list[Query]:
        """Return the queries, with the samples that the router turns out to need."""
        if self.router and (count := self.router.read().extra_samples):
            referee = replace(self.router.purpose.referee, footage=ROUTE)
            return [
                *self.queries,
                replace(referee, task=UNLABELLED + AGREEMENT, repeats=extra_repeats(count)),
            ]
        return list(self.queries)


def query_groups(
    asked: Sequence[Query],
    model: str,
    folders: Mapping[str, ClipFolder],
    truth: Mapping[str, Mapping[str, str]],
) -> list[QueryGroup]:
    """Group one model's queries by their clips and prompt, so that a single request serves each group.

    Args:
        model: The `model` wildcard.
        truth: For some tasks, the only clips to ask about, with their answers.
    """
    grouped = defaultdict(list)
    for query in asked:
        if file_name(query.answered_by.name) == model:
            grouped[query.footage, query.prompt, query.task if query.task in truth else ""].append(query)
    return [QueryGroup(its, folders[footage], truth.get(task)) for (footage, _, task), its in grouped.items()]


def study_asking(study: Study, role: str) -> Asking:
    """Return what one of the study's rules asks, for every pair and split."""
    pairs, max_lost = pairs_of(study), queries.referee_of(study).max_lost
    by_role = {
        name: queries.distinct(query for pair in pairs for query in of_pair(study, pair))
        for name, of_pair in STUDY_ROLES.items()
    }
    tolerances = {
        "truth": Tolerance("all", max_lost),
        "referee": Tolerance("one" if len(study.referees) > 1 else "all", max_lost),
        "candidates": Tolerance("none"),  # Whatever keeps a candidate from running, it is shown as not run.
        "escalate": Tolerance("none", stops_if_turned_away=True),
    }
    sizes = [sample.expected_clips for sample in samples(study)]
    roles = list(STUDY_ROLES)
    return Asking(
        by_role[role],
        tolerances[role],
        study.clips,
        expected_clips=None if None in sizes else max(filter(None, sizes)),
        later=[query for later in roles[roles.index(role) + 1 :] for query in by_role[later]],
        gold={pair.router_task: pair.key for pair in pairs} if role == "candidates" else {},
    )


def asks_anything(role: str, study: Study) -> bool:
    """Tell whether the config gives one of the study's rules something to ask."""
    return bool(study.referee) and any(STUDY_ROLES[role](study, pair) for pair in pairs_of(study))


def route_asking(study: Study, router: RouterInUse | None) -> Asking:
    """Return what `route` asks the referee or, with no router, the stronger model."""
    pair = routed_pair(study)
    task, model = (ROUTE_CALL, pair.referee) if router else (ESCALATION, study.escalate_to)
    once = queries.asked_once(study, pair, UNLABELLED + task, model, ROUTE)
    return Asking(once, Tolerance("all", queries.referee_of(study).max_lost), study.clips, router=router)


def asking_rule(
    asking: Callable[[Study], Asking],
    script: str = "collect.py",
    is_needed: Callable[[Study], bool] = lambda study: True,
) -> RuleSettings:
    """Return the settings of a rule that collects the batches of `ask`."""
    return RuleSettings([script, "ask.py"], {"asking": asking}, is_needed=is_needed)


RULES = {
    role: asking_rule(
        partial(study_asking, role=role),
        "truth.py" if role == "truth" else "collect.py",
        partial(asks_anything, role),
    )
    for role in STUDY_ROLES
}
