"""Score every clip with the router, and list those to escalate."""

import logging
from typing import TYPE_CHECKING

from referee_lab.models.features import pooled_features
from referee_lab.pipeline.job import clips_in, running
from referee_lab.questions.queries import AGREEMENT, ROUTE_CALL, UNLABELLED
from referee_lab.questions.runs import read_runs
from referee_lab.routing.apply import apply_router
from referee_lab.routing.decision import ESCALATE, RouteDecision
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    in_use, clips = job.params.router, clips_in(job.input.clips)
    router, referee = in_use.read(), in_use.purpose.referee
    calls = read_runs(job.results.runs(UNLABELLED + ROUTE_CALL, referee.model))
    extra = read_runs(job.results.runs(UNLABELLED + AGREEMENT, referee.model)) if router.extra_samples else []
    probe = job.params.embedding.encoder() if job.params.embedding else None
    features = pooled_features(probe, job.cache, clips) if probe else None
    decisions, drift = apply_router(router, in_use.path, clips, referee.answers, calls, extra, features)
    write_records(job.output.decisions, RouteDecision, decisions)
    decided = zip(clips, read_records(job.output.decisions, RouteDecision), strict=True)
    clips_in(job.output.escalated).write_table(clip for clip, row in decided if row.decision == ESCALATE)
    write_json(job.output.drift, drift)
    if withdrawn := router.promise_for(drift)[1]:
        logging.getLogger("referee_lab").warning("%s", withdrawn)
