"""The settings of the rules that fit a router, and of those that apply it."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from referee_lab import events
from referee_lab.config import Study
from referee_lab.config.labels import label_source, labeller_of
from referee_lab.errors import UserError
from referee_lab.family.pairs import routed_pair
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.pipeline.params import RuleSettings, Upcoming
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.asking import asking_rule, route_asking
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED
from referee_lab.routing.peoples_answers import REVIEW_DOWNLOAD, PeoplesAnswers
from referee_lab.routing.router_inputs import RouterInputs, RouterInUse, RouterStudy
from referee_lab.routing.savings import Bill, Bills


def router_inputs(study: Study) -> RouterInputs:
    clips, samples = study.clips, queries.sampled(study, routed_pair(study), AGREEMENT, range(0))
    return RouterInputs(
        samples, clips.seconds, clips.keyframes, clips.max_side, study.routing.clips_per_episode
    )


def router_study(study: Study) -> RouterStudy:
    pair = routed_pair(study)
    return RouterStudy(
        repeats=queries.gold_query(study, pair),
        further=[*queries.router_queries(study, pair), *queries.escalation_queries(study, pair)],
        candidates=queries.candidate_queries(study, pair),
        route=study.routing.model_copy(update={"dataset": None, "router": None}),
        purpose=router_inputs(study),
        label_source=label_source(study.labels_of(pair.question.name)),
        label_file=study.label_file_of(pair.question.name),
    )


def router_in_use(study: Study) -> RouterInUse:
    if not study.asks_route_call:
        raise UserError(
            "`route` needs a target. Add route: {max_error: 0.05, confidence: 0.95} to the config."
        )
    borrowed = study.routing.router
    return RouterInUse(borrowed or study.results / "router.json", bool(borrowed), router_inputs(study))


def peoples_answers(study: Study) -> PeoplesAnswers:
    """Return where people may have answered routed clips: on review, or in the study's label file."""
    routed, sampled = study.routed_dataset, study.dataset
    same_footage = (routed.source, routed.revision) == (sampled.source, sampled.revision)
    question = routed_pair(study).question
    labels = study.label_file_of(question.name) if same_footage else None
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


def probe_features(study: Study) -> Embedding | None:
    """Return how the scored clips are embedded, or None if no router needs that."""
    return Embedding(study.probe, "pooled", study.cache) if "probe" in study.routers else None


def route_features(study: Study) -> Embedding | None:
    """Return how routed clips are embedded. Another study's router may turn out to have no probe."""
    router = router_in_use(study)
    is_wanted = "probe" in study.routers or router.is_borrowed
    return Embedding(study.probe, "pooled", study.cache, router) if is_wanted else None


@dataclass(frozen=True)
class _ThresholdWarning:
    router: RouterInUse

    def check_ready(self, upcoming: Upcoming) -> None:
        is_final = self.router.is_borrowed or ("routers" not in upcoming.jobs and self.router.path.exists())
        if is_final and self.router.read().threshold is None:
            events.log.warning(
                "The router has no certified threshold, so every clip will be escalated, whatever the "
                "referee answers. The `audit` target decides the footage in hand for far fewer labels."
            )


RULES = {
    "routers": RuleSettings(
        ["routers.py"], {"study": router_study, "pair": routed_pair, "embedding": probe_features}
    ),
    "route_referee": RuleSettings(
        ["collect.py", "ask.py"],
        {"asking": lambda study: route_asking(study, router_in_use(study))},
        unwatched={"warning": lambda study: _ThresholdWarning(router_in_use(study))},
    ),
    "route_scores": RuleSettings(["route_scores.py"], {"router": router_in_use, "embedding": route_features}),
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
