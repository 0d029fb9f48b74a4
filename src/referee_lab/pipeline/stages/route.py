"""The stages that apply a router to footage with no labels."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config import Dataset, Study
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.selections import EveryClip
from referee_lab.pipeline.stage import Batch, Batches, Before, Job, Start, stage
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.asking import Asking, asking_stage, by_model, check_models, model_files
from referee_lab.pipeline.stages.embedding import Embedding, embedding_batches, encoder_files
from referee_lab.pipeline.stages.footage import FootageSettings, footage_settings, footage_stages
from referee_lab.pipeline.stages.routers import purpose_of, routers
from referee_lab.questions.ask import Round
from referee_lab.questions.queries import AGREEMENT, ESCALATION, ROUTE_CALL, UNLABELLED, extra_repeats
from referee_lab.questions.runs import read_runs
from referee_lab.routing.decision import ESCALATE, RouteDecision
from referee_lab.routing.router_inputs import RouterInUse
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from referee_lab.routing.router_file import RouterFile

log = logging.getLogger(__name__)
SCORED = "decisions.csv"


def routed_dataset(study: Study) -> Dataset:
    return study.routing.dataset or study.dataset


def _footage(study: Study) -> FootageSettings:
    clips = study.clips.model_copy(update={"count": None})
    return footage_settings(study, routed_dataset(study), clips, EveryClip(study.routing.clips_per_episode))


route_fetch, route_keyframes = footage_stages("route_fetch", "route_keyframes", _footage)


def router_in_use(study: Study) -> RouterInUse:
    if not study.asks_route_call:
        raise UserError(
            "`route` needs a target. Add route: {max_error: 0.05, confidence: 0.95} to the config."
        )
    borrowed = study.routing.router
    return RouterInUse(borrowed or study.results / "router.json", bool(borrowed), purpose_of(study))


def made_here(router: RouterInUse) -> Before:
    return [] if router.is_borrowed else [routers.only("router.json")]


def borrowed_file(router: RouterInUse) -> list[Path]:
    return [router.path] if router.is_borrowed else []


def read_in_use(router: RouterInUse) -> "RouterFile":
    from referee_lab.routing.router_file import read_router

    return read_router(router.path, router.purpose.stated())


@dataclass(frozen=True)
class RouteAsking(Asking):
    router: RouterInUse


def _referee_settings(study: Study) -> RouteAsking:
    referee = pick.referee_of(study)
    passes = pick.asked_once(study, UNLABELLED + ROUTE_CALL, referee.model)
    return RouteAsking(passes, referee.max_lost, study.clips, None, router_in_use(study))


def _as_the_router_needs(job: Job, settings: RouteAsking) -> list[Round]:
    samples = extra_repeats(read_in_use(settings.router).extra_samples)
    extra = replace(settings.router.purpose.referee, task=UNLABELLED + AGREEMENT, repeats=samples)
    return by_model([*settings.passes, *[extra] * bool(samples)], ClipFolder(job.folder_of(route_keyframes)))


def _check_router(settings: RouteAsking, start: Start) -> None:
    check_models(settings, start)
    # A router that this run has yet to make describes itself when it is made.
    exists = settings.router.is_borrowed or routers.name not in start.stages
    if exists and read_in_use(settings.router).threshold is None:
        log.warning(
            "The router has no certified threshold, so every clip will be escalated, whatever the referee "
            "answers. The `audit` target decides the footage in hand for far fewer labels."
        )


route_referee = asking_stage(
    "route_referee",
    _referee_settings,
    lambda settings: [route_keyframes, *made_here(settings.router)],
    _as_the_router_needs,
    watches=lambda settings: [*model_files(settings), *borrowed_file(settings.router)],
    check=_check_router,
)


@dataclass(frozen=True)
class ScoreSettings:
    router: RouterInUse
    embedding: Embedding | None


def _score_settings(study: Study) -> ScoreSettings:
    router = router_in_use(study)
    # Another study's router may have a probe. The batches do nothing if it turns out not to.
    may_embed = router.is_borrowed or "probe" in study.routers
    return ScoreSettings(router, Embedding(study.probe, study.cache, None) if may_embed else None)


def _embed(job: Job, settings: ScoreSettings, batch: Batch, part: Path) -> None:
    from referee_lab.routing.embeddings import embed_batch, probe_like

    assert settings.embedding
    wanted, cache = read_in_use(settings.router).encoder, settings.embedding.cache
    probe = probe_like(wanted, settings.embedding.probe, cache, settings.router.path) if wanted else None
    embed_batch(probe, cache, ClipFolder(job.folder_of(route_keyframes)), batch.number, batch.of, part)


@stage(
    _score_settings,
    after=lambda settings: [route_keyframes, route_referee, *made_here(settings.router)],
    watches=lambda settings: [*borrowed_file(settings.router), *encoder_files(settings.embedding)],
    batches=Batches("embed", lambda settings, limits: embedding_batches(settings.embedding, limits), _embed),
)
def route_scores(job: Job, settings: ScoreSettings) -> None:
    from referee_lab.routing.apply import apply_router
    from referee_lab.routing.embeddings import read_embeddings

    router, referee = read_in_use(settings.router), settings.router.purpose.referee
    clips = ClipFolder(job.folder_of(route_keyframes))
    calls = read_runs(job.results.runs(UNLABELLED + ROUTE_CALL, referee.model))
    extra = read_runs(job.results.runs(UNLABELLED + AGREEMENT, referee.model)) if router.extra_samples else []
    embedding = read_embeddings(job.parts, len(clips))
    decisions, drift = apply_router(
        router, settings.router.path, clips, referee.answers, calls, extra, embedding
    )
    write_records(job.folder / SCORED, RouteDecision, decisions)
    pairs = zip(clips, read_records(job.folder / SCORED, RouteDecision), strict=True)
    _escalated(job, job.folder).write_table(clip for clip, one in pairs if one.decision == ESCALATE)
    write_json(job.folder / "drift.json", drift)
    if withdrawn := router.promise_for(drift)[1]:
        log.warning("%s", withdrawn)


def _escalated(job: Job, scores: Path) -> ClipFolder:
    return ClipFolder(job.folder_of(route_keyframes), scores / "clips.jsonl")


def _escalation_settings(study: Study) -> Asking:
    passes = pick.asked_once(study, UNLABELLED + ESCALATION, study.escalate_to)
    return Asking(passes, pick.referee_of(study).max_lost, study.clips, None)


route_escalate = asking_stage(
    "route_escalate",
    _escalation_settings,
    [route_keyframes, route_scores],
    lambda job, settings: by_model(settings.passes, _escalated(job, job.folder_of(route_scores))),
)
