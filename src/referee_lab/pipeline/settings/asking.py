"""The settings of the rules that call models. Each such rule's name is the `role` wildcard of its batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from referee_lab.audit.settings import audit_clips, audit_settings
from referee_lab.config import Clips, Study, file_name
from referee_lab.errors import UserError
from referee_lab.models.backends import Backend
from referee_lab.pipeline.job import clips_in
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.audit import check_query
from referee_lab.pipeline.settings.audit_footage import audited_footage
from referee_lab.pipeline.settings.footage import STUDY, footage_settings
from referee_lab.pipeline.settings.routing import router_in_use
from referee_lab.questions.ask import QueryGroup
from referee_lab.questions.queries import AGREEMENT, ESCALATION, ROUTE_CALL, UNLABELLED, Query, extra_repeats
from referee_lab.routing.router_inputs import RouterInUse


@dataclass(frozen=True)
class Asking:
    queries: Sequence[Query]
    max_lost: float | None
    """None where the run can do without these models."""
    clips: Clips = field(compare=False)
    expected_clips: int | None = field(default=None, compare=False)
    stops_if_turned_away: bool = True
    while_loaded: Sequence[Query] = field(default=(), compare=False)
    """A later rule's queries, which a model answers now to spare a second load of its weights."""
    router: RouterInUse | None = None
    """A router that may need further samples of the referee."""
    footage: Mapping[str, str] = field(default_factory=dict)
    """Where the queries are about different clips: the name of each task's."""

    @property
    def backends(self) -> dict[str, Backend]:
        """By the `model` wildcard."""
        return {file_name(query.model): query.backend for query in self.queries}

    def files(self) -> list[Path]:
        weights = [file for backend in self.backends.values() for file in backend.named_files()]
        return [*weights, *(self.router.files() if self.router else [])]

    def all_queries(self) -> list[Query]:
        """Return the queries, with the samples that the router turns out to need."""
        if self.router and (samples := self.router.read().extra_samples):
            referee = self.router.purpose.referee
            return [
                *self.queries,
                replace(referee, task=UNLABELLED + AGREEMENT, repeats=extra_repeats(samples)),
            ]
        return list(self.queries)

    def groups(self, model: str, tables: Sequence[Path], truth: Mapping[str, str] | None) -> list[QueryGroup]:
        """Return what to ask one model. Queries about the same clips share a group, and so their requests."""
        folders = {table.parent.name: clips_in(table) for table in tables}
        mine = [query for query in self.all_queries() if file_name(query.model) == model]
        if self.footage:
            return [QueryGroup([query], folders[self.footage[query.task]]) for query in mine]
        return [QueryGroup(mine, folder, truth) for folder in folders.values()]


def asking(study: Study, role: str) -> Asking:
    """Return what the rule of this name asks."""
    match role:
        case "truth":
            return _about_the_sample(study, queries.labelling_queries(study))
        case "referee":
            asked = _about_the_sample(study, [queries.gold_query(study), *queries.router_queries(study)])
            return replace(asked, while_loaded=queries.candidate_queries(study))
        case "candidates":  # Whatever keeps a candidate from running, it is just shown as not run.
            asked = _about_the_sample(study, queries.candidate_queries(study))
            return replace(asked, max_lost=None, stops_if_turned_away=False)
        case "escalate":
            return replace(_about_the_sample(study, queries.escalation_queries(study)), max_lost=None)
        case "train_truth":
            training = study.for_training()
            return replace(
                asking(training, "truth"), queries=queries.for_training(queries.labelling_queries(training))
            )
        case "train_referee":
            repeats = queries.for_training([queries.gold_query(study)])
            return replace(asking(study.for_training(), "truth"), queries=repeats)
        case "route_referee":
            referee = queries.referee_of(study)
            once = queries.asked_once(study, UNLABELLED + ROUTE_CALL, referee.model)
            return Asking(once, referee.max_lost, study.clips, router=router_in_use(study))
        case "route_escalate":
            once = queries.asked_once(study, UNLABELLED + ESCALATION, study.escalate_to)
            return Asking(once, queries.referee_of(study).max_lost, study.clips)
        case "audit_referee":
            return _about_the_audit(study)
    raise UserError(f'no rule named "{role}" calls models.')


def _about_the_sample(study: Study, asked: Sequence[Query]) -> Asking:
    expected = footage_settings(study, STUDY).expected_clips
    return Asking(asked, queries.referee_of(study).max_lost, study.clips, expected)


def _about_the_audit(study: Study) -> Asking:
    checks, referee = audit_settings(study).questions, study.audit_referee
    if not referee:
        return Asking([], None, audit_clips(study))
    asked = [check_query(check, queries.backend_of(study, referee.model)) for check in checks]
    return Asking(asked, referee.max_lost, audit_clips(study), footage=audited_footage(study))


def reply_files(study: Study, role: str) -> list[str]:
    """Return the files that the rule writes under runs/ and asked/. One that cannot run has none."""
    try:
        return [name for query in asking(study, role).queries for name in query.files]
    except UserError:
        return []
