"""Fit each pair's learned router and `question only` on train, and store them with dev's features."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.config.section import public_name
from referee_lab.family.gold import gold_by_pair
from referee_lab.family.learner import clip_vector, fit_router
from referee_lab.family.predictors.learned import LearnedFile, save_learned
from referee_lab.family.replies import Split
from referee_lab.family.scores import GoldClips
from referee_lab.messages import events
from referee_lab.messages.plurals import counted
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import clip_features, precision_of
from referee_lab.pipeline.job import Job, clips_by_name, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake


def learn(job: Job) -> None:
    probe, folders, parts = job.params.embedding.probe, clips_by_name(job.input.clips), job.input.batches

    @lru_cache(maxsize=2)  # A question's pairs follow each other.
    def features(footage: str) -> dict[str, np.ndarray]:
        vectors = map(clip_vector, clip_features(probe, job.cache, folders[footage], parts))
        return dict(zip((clip.id for clip in folders[footage]), vectors, strict=True))

    learned, question_only, dev, clips = LearnedFile(), LearnedFile(), dict[str, np.ndarray](), 0
    with_gold = gold_by_pair(job.input.gold)
    for pair, about_dev, asked in job.params.pairs:
        if (
            pair not in with_gold
            or not (split := Split.read(job.results, asked, folders[asked.footage])).gold
        ):
            continue
        truth = {clip.id: str(clip.answer) for clip in split.clips.values()}
        episodes = {clip.id: clip.episode for clip in split.clips.values()}
        train = GoldClips.of(pair, split.gold, truth, episodes, split.p_easy)
        vectors = np.array([features(asked.footage)[clip] for clip in train.ids])
        for file, router in zip(
            (learned, question_only), fit_router(vectors, train, len(asked.answers)), strict=True
        ):
            file.routers.setdefault(pair[0], {})[pair[1]] = router
        dev |= features(about_dev.footage)
        clips = max(clips, len(train))
    shared = {
        "encoder": encoder_identity(probe, job.cache),
        "precision": precision_of(parts),
        "dev_clips": list(dev),
    }
    files = {name: question_only if name == QUESTION_ONLY else learned for name in job.params.names}
    save_learned(
        job.staged, {name: file.model_copy(update=shared) for name, file in files.items()}, list(dev.values())
    )
    events.summary(f"fitted on {counted(clips, 'clip')}")


with running(snakemake) as started:
    if all(part.read_text() for part in started.input.batches):
        learn(started)
    else:
        encoder = public_name(started.params.embedding.probe.encoder)
        reason = (
            f"its image encoder, {encoder}, could not be run. Check `probe.encoder`, and the `local` extra."
        )
        save_learned(started.staged, dict.fromkeys(started.params.names, LearnedFile(not_run=reason)), [])
        started.retry = True
        events.summary("not run")
