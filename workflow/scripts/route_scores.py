"""Score every clip with the router, and list those to escalate."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from referee_lab.errors import UserError
from referee_lab.family.learner import clip_vector
from referee_lab.family.predictors.functions import FrameFiles, FunctionError, FunctionRunner
from referee_lab.family.replies import Split
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.messages import events
from referee_lab.models.features import clip_features, pooled_features
from referee_lab.pipeline.job import Job, clips_in, running
from referee_lab.questions.queries import AGREEMENT, ROUTE_CALL, UNLABELLED
from referee_lab.questions.runs import read_runs
from referee_lab.routing.apply import apply_router
from referee_lab.routing.decision import ESCALATE, RouteDecision
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake


def features_of(job: Job, clips: ClipFolder) -> np.ndarray | None:
    if not (embedding := job.params.embedding and job.params.embedding.resolved()):
        return None
    if embedding.readout == "pooled":
        return pooled_features(embedding.probe, job.cache, clips)
    return np.array(
        list(map(clip_vector, clip_features(embedding.probe, job.cache, clips, job.input.batches)))
    )


def call_function(job: Job, name: str, clips: ClipFolder) -> dict[str, float]:
    [candidate] = [its.candidate for its in job.params.functions if its.candidate.name == name]
    pair, asked, log_file = job.params.pair, job.params.training, Path(snakemake.log[0])
    with tempfile.TemporaryDirectory() as scratch, FunctionRunner(candidate, log_file) as runner:
        frames, train = FrameFiles(Path(scratch)), []
        if asked:
            train = frames.training_rows(pair, Split.read(job.results, asked, clips_in(job.input.train)))
        try:
            return runner.predict(train, frames.rows(pair, clips, clips))
        except FunctionError as error:
            raise UserError(f"{name} could not score the routed clips: {error} See {log_file}.") from None


with running(snakemake) as job:
    in_use, clips = job.params.router, clips_in(job.input.clips)
    router, referee = in_use.read(), in_use.purpose.referee
    calls = read_runs(job.results.runs(UNLABELLED + ROUTE_CALL, referee.model))
    extra = read_runs(job.results.runs(UNLABELLED + AGREEMENT, referee.model)) if router.extra_samples else []
    by_function = call_function(job, router.function, clips) if router.function else None
    decisions, drift = apply_router(
        router, in_use.path, clips, referee.answers, calls, extra, features_of(job, clips), by_function
    )
    write_records(job.output.decisions, RouteDecision, decisions)
    decided = zip(clips, read_records(job.output.decisions, RouteDecision), strict=True)
    clips_in(job.output.escalated).write_table(clip for clip, row in decided if row.decision == ESCALATE)
    write_json(job.output.drift, drift)
    if withdrawn := router.promise_for(drift)[1]:
        events.log.warning("%s", withdrawn)
