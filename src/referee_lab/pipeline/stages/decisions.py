"""The last stage of `route`: a final answer for every clip, the page to review them, and what it saved."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from referee_lab import events
from referee_lab.config import Question, Study
from referee_lab.family.study_record import RESULTS_FORMAT
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.pipeline.stage import Before, Job, Start, stage
from referee_lab.pipeline.stages import family, routers
from referee_lab.pipeline.stages import route as routing
from referee_lab.pipeline.stages import settings as pick
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED
from referee_lab.questions.runs import read_runs
from referee_lab.routing.decision import ESCALATE, RouteDecision
from referee_lab.routing.peoples_answers import PeoplesAnswers
from referee_lab.routing.router_inputs import RouterInUse
from referee_lab.routing.savings import Bill, saving
from referee_lab.storage.files import read_json, write_json, write_text
from referee_lab.storage.records import read_records, write_records

log = logging.getLogger(__name__)
_DOWNLOAD = "reviewed.csv"


@dataclass(frozen=True)
class DecisionSettings:
    router: RouterInUse
    question: Question
    strong: str | None
    people: PeoplesAnswers
    referee: Bill
    stronger: Sequence[Bill]


def _settings(study: Study) -> DecisionSettings:
    router, routed, referee = (
        routing.router_in_use(study),
        routing.routed_dataset(study),
        pick.referee_of(study),
    )
    sampled = [] if router.is_borrowed else [(study.escalate_to, ESCALATION), (study.labeller, LABELS)]
    tasks = defaultdict(list)
    for model, task in [(study.escalate_to, UNLABELLED + ESCALATION), *sampled]:
        tasks[model].append(task)
    cheap = [UNLABELLED + ROUTE_CALL, UNLABELLED + AGREEMENT, *[ROUTE_CALL, AGREEMENT] * bool(sampled)]
    same_footage = (routed.source, routed.revision) == (study.dataset.source, study.dataset.revision)
    labels = study.labels if isinstance(study.labels, Path) and same_footage else None
    return DecisionSettings(
        router=router,
        question=study.question,
        strong=study.escalate_to,
        people=PeoplesAnswers(
            routed, study.question.answers, labels, study.dataset.camera, study.export.reviewed, study.cache
        ),
        referee=Bill(referee.model, study.models[referee.model].cost, cheap),
        stronger=[Bill(model, study.models[model].cost, its) for model, its in tasks.items() if model],
    )


def _after(settings: DecisionSettings) -> Before:
    routed: Before = [
        routing.route_keyframes,
        routing.route_referee,
        routing.route_scores,
        routing.route_escalate,
    ]
    billed: Before = [] if settings.router.is_borrowed else [family.truth, family.referee, routers.escalate]
    return [*routed, *billed, *routing.made_here(settings.router)]


def _check(settings: DecisionSettings, _: Start) -> None:
    if settings.people.reviewed is None and Path(_DOWNLOAD).exists():
        log.warning("%s is not used. Add export: {reviewed: %s} to the config.", _DOWNLOAD, _DOWNLOAD)


@stage(
    _settings,
    after=_after,
    writes=["decisions.csv", "route.json", "review.html"],
    watches=lambda settings: [*routing.borrowed_file(settings.router), *settings.people.files],
    check=_check,
)
def route(job: Job, settings: DecisionSettings) -> None:
    from referee_lab.labelling.offline import MAX_PAGE_CLIPS, label_page
    from referee_lab.routing.apply import settled, worst_escalated

    scores, clips = job.folder_of(routing.route_scores), ClipFolder(job.folder_of(routing.route_keyframes))
    decisions, strong = list(read_records(scores / routing.SCORED, RouteDecision)), settings.strong
    replies = read_runs(job.results.runs(UNLABELLED + ESCALATION, strong)) if strong else []
    by_people = settings.people.by_clip(decisions)
    answers = {run.id: run.answer for run in replies} | by_people
    write_records(job.out / "decisions.csv", RouteDecision, settled(decisions, answers))
    escalated = sum(one.decision == ESCALATE for one in decisions)
    worst = worst_escalated(clips, decisions, by_people, MAX_PAGE_CLIPS)
    title = f"Review escalated clips, worst first ({len(worst):,} of {escalated:,})"
    page = label_page(title, _DOWNLOAD, settings.question, worst, clips, settings.people.reviewed)
    write_text(job.out / "review.html", page)

    router, drift = routing.read_in_use(settings.router), read_json(scores / "drift.json")
    router.promise, withdrawn = router.promise_for(drift)
    count, unanswered = len(decisions), 0 if strong else escalated
    saved, in_words = saving(job.results, settings.referee, settings.stronger, count, unanswered)
    summary = {
        "format": RESULTS_FORMAT,
        "clips": count,
        "share_escalated": escalated / count,
        "cost_saved": saved,
    }
    promise = {"promise": router.promise, "promise_withdrawn": withdrawn, "drift": drift}
    write_json(job.out / "route.json", summary | promise | asdict(clips.summary))
    outcome = f"Escalated {escalated:,} of {count:,} clips ({escalated / count:.1%}). {in_words}"
    events.finding(f"{router.describe()}\n{outcome}")
    events.next_step(f"review {job.results / 'review.html'}, or run `referee-lab run export`.")
