"""The settings of the rules that fit a router, and of those that apply it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import TRAIN, Study
from referee_lab.config.labels import label_file, label_source, labeller_of
from referee_lab.errors import UserError
from referee_lab.family.pairs import routed_pair
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.messages import events
from referee_lab.models.encoder import Readout
from referee_lab.pipeline.params import RuleSettings, Upcoming
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.asking import asking_rule, route_asking
from referee_lab.pipeline.settings.bench import UsersCandidate, pair_queries, probe_features, users_candidates
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED, Query
from referee_lab.routing.peoples_answers import REVIEW_DOWNLOAD, PeoplesAnswers
from referee_lab.routing.router_inputs import RouterGoal, RouterInputs, RouterInUse
from referee_lab.routing.savings import Bill, Bills


def router_inputs(study: Study) -> RouterInputs:
    clips, samples = study.clips, queries.sampled(study, routed_pair(study), AGREEMENT, range(0))
    return RouterInputs(
        samples, clips.seconds, clips.keyframes, clips.max_side, study.routing.clips_per_episode
    )


def _check_router_name(study: Study, name: str) -> None:
    """Refuse a router that the study will not have, or that cannot be applied to new footage."""
    names = ["confidence", "answer+confidence", "image statistics", *study.routers]
    names += ["probe+referee"] if "probe" in study.routers else []
    names += [its.name for its in study.all_candidates if its.kind in ("learned", "function")]
    if name.removeprefix("candidate:") not in names:
        raise UserError(
            f'route.router_name: "{name}" is not a router that this study can apply to new footage. '
            f"Name one of {', '.join(names)}, or remove the key."
        )


def router_goal(study: Study) -> RouterGoal:
    if study.routing.router_name:
        _check_router_name(study, study.routing.router_name)
    pair = routed_pair(study)
    return RouterGoal(
        pair=pair.key,
        route=study.routing.model_copy(update={"dataset": None, "router": None}),
        is_asked_for=study.route is not None,
        purpose=router_inputs(study),
        label_source=label_source(study.labels_of(pair.question.name)),
        label_file=label_file(study.labels_of(pair.question.name)),
    )


def router_in_use(study: Study) -> RouterInUse:
    if not study.asks_route_call:
        raise UserError(
            "`route` needs a target. Add route: {share: 0.2}, or route: {max_error: 0.05}, to the config."
        )
    borrowed = study.routing.router
    path = borrowed or study.results / "router.json"
    return RouterInUse(path, bool(borrowed), router_inputs(study), study.routing.share)


def peoples_answers(study: Study) -> PeoplesAnswers:
    """Return where people may have answered routed clips: on review, or in the study's label file."""
    routed, sampled = study.routed_dataset, study.dataset
    same_footage = (routed.source, routed.revision) == (sampled.source, sampled.revision)
    question = routed_pair(study).question
    labels = label_file(study.labels_of(question.name)) if same_footage else None
    reviewed = study.export.reviewed or Path(REVIEW_DOWNLOAD)
    return PeoplesAnswers(routed, QuestionId.of(question), labels, sampled.camera, reviewed, study.cache)


def bills(study: Study) -> Bills:
    """Return the calls that routing rests on. Those of a borrowed router were paid for elsewhere."""
    pair = routed_pair(study)
    cheap, dear = [UNLABELLED + ROUTE_CALL, UNLABELLED + AGREEMENT], defaultdict(list)
    dear[study.escalate_to].append(UNLABELLED + ESCALATION)
    if not router_in_use(study).is_borrowed:
        cheap += [pair.task(ROUTE_CALL), pair.task(AGREEMENT)]
        dear[study.escalate_to].append(pair.task(ESCALATION))
        dear[labeller_of(study.labels_of(pair.question.name))].append(pair.task(LABELS))
    referee = pair.referee
    stronger = [Bill(model, study.models[model].cost, tasks) for model, tasks in dear.items() if model]
    return Bills(Bill(referee, study.models[referee].cost, cheap), stronger)


@dataclass(frozen=True)
class RoutedFeatures(Embedding):
    """The features of routed clips. Only router.json says which encoder they need, if any."""

    router: RouterInUse = field(kw_only=True)

    def check_ready(self, upcoming: Upcoming) -> None:
        """Refuse nothing, since the router may turn out to have no encoder."""

    def resolved(self) -> Embedding | None:
        from referee_lab.routing.embeddings import probe_like

        if not (router := self.router.read()).encoder:
            return None
        readout: Readout = "grid" if router.learned else "pooled"
        probe = probe_like(router.encoder, self.probe, self.cache, self.router.path, readout)
        return Embedding(probe, readout, self.cache, in_precision=router.precision)


def route_features(study: Study) -> Embedding | None:
    """Return how routed clips are embedded, or None if no router that `route` could apply needs that."""
    router = router_in_use(study)
    may_be_learned = bool(router.share and study.learned_candidates)
    if not ("probe" in study.routers or router.is_borrowed or may_be_learned):
        return None
    return RoutedFeatures(study.probe, "grid" if may_be_learned else "pooled", study.cache, router=router)


def route_functions(study: Study) -> list[UsersCandidate]:
    """List the users' functions that this study's router could be."""
    return users_candidates(study, "function") if study.routing.share and not study.routing.router else []


def _training_query(study: Study) -> Query | None:
    return (
        queries.gold_query(study, routed_pair(study), TRAIN)
        if study.train and route_functions(study)
        else None
    )


@dataclass(frozen=True)
class _ThresholdWarning:
    """Warns, before the referee is asked, of a router that will escalate every clip."""

    router: RouterInUse
    max_error: float
    """A change to it has the warning looked for again."""

    def check_ready(self, upcoming: Upcoming) -> None:
        is_final = self.router.is_borrowed or ("routers" not in upcoming.jobs and self.router.path.exists())
        if is_final and self.router.read().threshold is None and not self.router.read().share:
            events.log.warning(
                "The router has no certified threshold, so every clip will be escalated, whatever the "
                "referee answers. Set route.share instead, or have the `audit` target decide the footage."
            )


RULES = {
    "routers": RuleSettings(
        ["routers.py"],
        {
            "pairs": lambda study: pair_queries(study, with_stronger=True),
            "candidates": lambda study: study.all_candidates,
            "goal": router_goal,
            "embedding": probe_features,
        },
    ),
    "route_referee": RuleSettings(
        ["collect.py", "ask.py"],
        {"asking": lambda study: route_asking(study, router_in_use(study))},
    ),
    "route_scores": RuleSettings(
        ["route_scores.py"],
        {
            "router": router_in_use,
            "pair": lambda study: routed_pair(study).key,
            "embedding": route_features,
            "functions": route_functions,
            "training": _training_query,
            "warning": lambda study: _ThresholdWarning(router_in_use(study), study.routing.max_error),
        },
    ),
    "route_escalate": asking_rule(
        lambda study: route_asking(study, None), is_needed=lambda study: bool(study.escalate_to)
    ),
    "route": RuleSettings(
        ["route.py"],
        {
            "router": router_in_use,
            "question": lambda study: routed_pair(study).question,
            "escalate_to": lambda study: study.escalate_to,
            "people": peoples_answers,
            "bills": bills,
        },
    ),
}
