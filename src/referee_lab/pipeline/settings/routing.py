"""The settings of the rules that fit a router, and of those that apply it."""

from collections import defaultdict
from pathlib import Path

from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.pipeline.settings import queries
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED
from referee_lab.routing.peoples_answers import REVIEW_DOWNLOAD, PeoplesAnswers
from referee_lab.routing.router_inputs import RouterInputs, RouterInUse, RouterStudy
from referee_lab.routing.savings import Bill, Bills


def router_inputs(study: Study) -> RouterInputs:
    clips, samples = study.clips, queries.sampled(study, AGREEMENT, range(0))
    return RouterInputs(
        samples, clips.seconds, clips.keyframes, clips.max_side, study.routing.clips_per_episode
    )


def router_study(study: Study) -> RouterStudy:
    return RouterStudy(
        repeats=queries.gold_query(study),
        further=[*queries.router_queries(study), *queries.escalation_queries(study)],
        candidates=queries.candidate_queries(study),
        route=study.routing.model_copy(update={"dataset": None, "router": None}),
        purpose=router_inputs(study),
        label_source=study.label_source,
        label_file=study.label_file,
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
    labels = study.label_file if same_footage else None
    reviewed = study.export.reviewed or Path(REVIEW_DOWNLOAD)
    return PeoplesAnswers(
        routed, QuestionId.of(study.question), labels, sampled.camera, reviewed, study.cache
    )


def bills(study: Study) -> Bills:
    """Return the calls that routing rests on. Those of a borrowed router were paid for elsewhere."""
    cheap, dear = [UNLABELLED + ROUTE_CALL, UNLABELLED + AGREEMENT], defaultdict(list)
    dear[study.escalate_to].append(UNLABELLED + ESCALATION)
    if not router_in_use(study).is_borrowed:
        cheap += [ROUTE_CALL, AGREEMENT]
        dear[study.escalate_to].append(ESCALATION)
        dear[study.labeller].append(LABELS)
    referee = queries.referee_of(study).model
    stronger = [Bill(model, study.models[model].cost, tasks) for model, tasks in dear.items() if model]
    return Bills(Bill(referee, study.models[referee].cost, cheap), stronger)
