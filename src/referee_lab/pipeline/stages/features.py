"""The stage that gives each clip of an audit the image features from which a referee is learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import Study
from referee_lab.footage.clips import ClipFolder
from referee_lab.pipeline.stage import STAGES, Batch, Batches, Job, stage
from referee_lab.pipeline.stages.audit_input import audit_input
from referee_lab.pipeline.stages.embedding import Embedding, check_encoder, embedding_batches, encoder_files
from referee_lab.pipeline.stages.pool import POOL, audit_of, cut_for


@dataclass(frozen=True)
class FeatureSettings:
    embedding: Embedding | None
    cuts: Sequence[str]
    """The stages whose clips get features."""


def _settings(study: Study) -> FeatureSettings:
    audit = audit_of(study)
    embedding = Embedding(study.probe, study.cache, None) if audit.learn else None
    return FeatureSettings(embedding, sorted({cut_for(check).name for check in audit.checks}))


def _embed(job: Job, settings: FeatureSettings, batch: Batch, part: Path) -> None:
    from referee_lab.routing.embeddings import embed_batch

    assert settings.embedding
    for cut in settings.cuts:
        clips, file = ClipFolder(job.folder_of(STAGES[cut])), part.with_suffix(f".{cut}")
        embed_batch(settings.embedding.probe, settings.embedding.cache, clips, batch.number, batch.of, file)
    part.touch()


@stage(
    _settings,
    after=POOL,
    waits_for=[audit_input],
    watches=lambda settings: encoder_files(settings.embedding),
    needed=lambda settings: settings.embedding is not None,
    check=lambda settings, start: check_encoder(settings.embedding, start),
    batches=Batches("embed", lambda settings, limits: embedding_batches(settings.embedding, limits), _embed),
)
def audit_features(job: Job, settings: FeatureSettings) -> None:
    import numpy as np

    from referee_lab.routing.embeddings import read_embeddings

    for cut in settings.cuts:
        parts = [part.with_suffix(f".{cut}") for part in job.parts]
        features = read_embeddings(parts, len(ClipFolder(job.folder_of(STAGES[cut]))))
        assert features is not None
        np.save(job.folder / f"{cut}.npy", features)
