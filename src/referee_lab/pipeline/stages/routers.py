"""The stages that compare routers on the study's clips, and certify one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.config import Route, Study
from referee_lab.family.gold import gold_answers, read_gold
from referee_lab.models.encoder import encoder_identity
from referee_lab.pipeline.stage import Batch, Batches, Job, stage
from referee_lab.pipeline.stages import family
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.asking import asking_stage
from referee_lab.pipeline.stages.embedding import Embedding, check_encoder, embedding_batches, encoder_files
from referee_lab.questions.queries import AGREEMENT, ESCALATION, ROUTE_CALL, Query
from referee_lab.questions.runs import read_runs, runs_by_model
from referee_lab.routing.router_inputs import RouterInputs
from referee_lab.storage.files import write_json
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from referee_lab.routing.labelling_design import Labelling

COMPARISON = "comparison.json"
"""In the routers stage's working folder, for the report."""

escalate = asking_stage(
    "escalate",
    lambda study: family.asked_of_the_sample(study, pick.escalation_passes(study), essential=False),
    family.LABELLED,
    family.about_every_clip,
    waits_for=[family.candidates],  # So that a model with both parts is never asked by two stages at once.
)


def purpose_of(study: Study) -> RouterInputs:
    clips, samples = study.clips, pick.sampled(study, AGREEMENT, range(0))
    return RouterInputs(
        samples, clips.seconds, clips.keyframes, clips.max_side, study.routing.clips_per_episode
    )


@dataclass(frozen=True)
class RouterSettings:
    repeats: Query
    further: Sequence[Query]
    candidates: Sequence[Query]
    embedding: Embedding | None
    route: Route
    purpose: RouterInputs
    label_source: str
    label_file: Path | None


def _settings(study: Study) -> RouterSettings:
    embedding = Embedding(study.probe, study.cache, family.study_footage(study).expected_clips)
    return RouterSettings(
        repeats=pick.repeats_for_gold(study),
        further=[*pick.passes_for_routers(study), *pick.escalation_passes(study)],
        candidates=pick.candidate_passes(study),
        embedding=embedding if "probe" in study.routers else None,
        route=study.routing.model_copy(update={"dataset": None, "router": None}),
        purpose=purpose_of(study),
        label_source=pick.label_source(study),
        label_file=family.study_footage(study).label_file,
    )


def _embed(job: Job, settings: RouterSettings, batch: Batch, part: Path) -> None:
    from referee_lab.routing.embeddings import embed_batch

    assert settings.embedding
    probe, cache = settings.embedding.probe, settings.embedding.cache
    embed_batch(probe, cache, family.labelled_clips(job), batch.number, batch.of, part)


def _labelling(job: Job, settings: RouterSettings) -> "Labelling":
    from referee_lab.routing.labelling_design import Labelling, rows_without_answer

    skipped = [omitted.episode for omitted in family.unlabelled(job)]
    return Labelling(
        settings.label_source, rows_without_answer(settings.label_file) if settings.label_file else skipped
    )


@stage(
    _settings,
    after=[*family.LABELLED, family.referee, family.gold, family.candidates, escalate],
    writes=["routers.csv", "router.json"],
    watches=lambda settings: [*encoder_files(settings.embedding), *filter(None, [settings.label_file])],
    check=lambda settings, start: check_encoder(settings.embedding, start),
    batches=Batches("embed", lambda settings, limits: embedding_batches(settings.embedding, limits), _embed),
)
def routers(job: Job, settings: RouterSettings) -> None:
    from referee_lab.routing.compare import compare, context, operating_point, probe_verdict
    from referee_lab.routing.comparison import Comparison, RouterRow
    from referee_lab.routing.embeddings import read_embeddings
    from referee_lab.routing.fitting import Replies, RouterSample

    passes, clips, embedding = (
        [settings.repeats, *settings.further],
        family.labelled_clips(job),
        settings.embedding,
    )
    runs = {one.task: list(read_runs(job.results.runs(one.task, one.model))) for one in passes}
    replies = Replies(*(runs.get(task, []) for task in (passes[0].task, ROUTE_CALL, AGREEMENT, ESCALATION)))
    sample = RouterSample(clips, settings.repeats.answers, replies, read_embeddings(job.parts, len(clips)))
    labelled = sample.comparable(gold_answers(read_gold(job.results / "gold.csv")))
    candidates = runs_by_model(job.results, settings.candidates)
    compared = list(compare(labelled, candidates, replies.extra, settings.purpose.keyframes))
    write_records(job.out / "routers.csv", RouterRow, (one.row for one in compared))
    encoder = encoder_identity(embedding.probe, embedding.cache) if embedding else None
    router = sample.certified(settings.route, _labelling(job, settings), settings.purpose, encoder)
    write_json(job.out / "router.json", router.model_dump(mode="json"))
    comparison = Comparison(compared, context(labelled), operating_point(labelled, router))
    comparison.save(job.folder / COMPARISON)
    events.finding(" ".join(filter(None, [router.describe(), probe_verdict(comparison.context)])))
