"""Fit the learned candidate on train, and store it with the scored clips' features."""

from typing import TYPE_CHECKING

import numpy as np

from referee_lab import events
from referee_lab.family.learned import clip_vector, fit_candidate, save_candidates, training_clips
from referee_lab.family.replies import Split
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import clip_features, precision_of
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    if job.params.names:
        probe, asked = job.params.embedding.probe, job.params.referee
        train, dev = clips_in(job.input.train), clips_in(job.input.dev)
        train_features, dev_features = (
            np.array(
                [clip_vector(grids) for grids in clip_features(probe, job.cache, clips, job.input.batches)]
            )
            for clips in (train, dev)
        )
        split = Split.read(job.results, asked, train)
        fitted = fit_candidate(
            training_clips(split.clips, train_features, split.gold, split.p_easy), asked.answers
        )
        fitted.encoder = encoder_identity(probe, job.cache) | {"precision": precision_of(job.input.batches)}
        fitted.dev_clips = [clip.id for clip in dev]
        save_candidates(job.staged, job.params.names, fitted, dev_features)
        events.summary(f"fitted on {fitted.trained_on:,} clips")
