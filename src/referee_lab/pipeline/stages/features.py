"""The stage that gives each clip of an audit the image features from which a referee is learned."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from referee_lab.config import Study
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.pipeline.stage import STAGES, Batch, Batches, Job, Start, stage
from referee_lab.pipeline.stages.audit_input import audit_input
from referee_lab.pipeline.stages.embedding import Embedding, embedding_batches, encoder_files, require_encoder
from referee_lab.pipeline.stages.pool import POOL, audit_of, cut_for
from referee_lab.progress import progress
from referee_lab.storage.files import write_text


@dataclass(frozen=True)
class FeatureSettings:
    embedding: Embedding | None
    cuts: Sequence[str]
    """The stages whose clips get features."""


def _settings(study: Study) -> FeatureSettings:
    audit = audit_of(study)
    embedding = Embedding(study.probe, study.cache, None) if audit.learn else None
    return FeatureSettings(embedding, sorted({cut_for(check).name for check in audit.questions}))


def _check(settings: FeatureSettings, start: Start) -> None:
    from referee_lab.models.frame_features import PURPOSE, SHELF

    assert settings.embedding
    require_encoder(settings.embedding.cache, SHELF, PURPOSE, start)


def _encode(job: Job, settings: FeatureSettings, batch: Batch, part: Path) -> None:
    """Into the cache. The part names the type computed in, since the stage's job may have other hardware."""
    from referee_lab.models.frame_features import FrameFeatures, features_dtype

    assert settings.embedding
    dtype = features_dtype()
    with FrameFeatures(settings.embedding.probe, settings.embedding.cache, dtype, gpu=True) as features:
        for cut in settings.cuts:
            folder = ClipFolder(job.folder_of(STAGES[cut]))
            with progress("features", len(range(batch.number, len(folder), batch.of))) as bar:
                for clip in itertools.islice(folder, batch.number, None, batch.of):
                    features.of(clip.sha256, partial(folder.frames, clip))
                    bar.update()
    write_text(part, dtype)


@stage(
    _settings,
    after=POOL,
    waits_for=[audit_input],
    watches=lambda settings: encoder_files(settings.embedding),
    needed=lambda settings: settings.embedding is not None,
    check=_check,
    batches=Batches("embed", lambda settings, limits: embedding_batches(settings.embedding, limits), _encode),
)
def audit_features(job: Job, settings: FeatureSettings) -> None:
    from referee_lab.audit.learning.pca import FITTED_ON, Basis, Views, views_of, write_components
    from referee_lab.models.frame_features import FrameFeatures

    assert settings.embedding
    probe, cache = settings.embedding.probe, settings.embedding.cache
    by_batch = [FrameFeatures(probe, cache, part.read_text()) for part in job.parts]

    def features(folder: ClipFolder, step: int = 1) -> Iterator[Views]:
        for row, clip in itertools.islice(enumerate(folder), 0, None, step):
            yield views_of(by_batch[row % len(by_batch)].of(clip.sha256, partial(folder.frames, clip)))

    for cut in settings.cuts:
        clips = len(folder := ClipFolder(job.folder_of(STAGES[cut])))
        basis = Basis.fit(features(folder, -(-clips // FITTED_ON)))
        write_components(job.folder / f"{cut}.npy", basis, features(folder), clips)
