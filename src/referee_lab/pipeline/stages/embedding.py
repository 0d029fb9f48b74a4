"""What the stages that run the image encoder share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import Probe, local_folder
from referee_lab.models.readiness import require_torch
from referee_lab.pipeline.stage import Batch, Limits, Start
from referee_lab.pipeline.stages.footage import cpu_batches
from referee_lab.storage.cache import Store
from referee_lab.storage.files import files_under


@dataclass(frozen=True)
class Embedding:
    probe: Probe
    cache: Path = field(compare=False)
    expected_clips: int | None = field(compare=False)


def embedding_batches(embedding: Embedding | None, limits: Limits) -> Sequence[Batch]:
    return cpu_batches(embedding.expected_clips, limits) if embedding else []


def encoder_files(embedding: Embedding | None) -> list[Path]:
    folder = local_folder(embedding.probe.encoder) if embedding else None
    return [folder / name for name in files_under(folder)] if folder else []


def require_encoder(cache: Path, shelf: str, purpose: str, start: Start) -> None:
    """Where the cache holds some of its work, it may hold all, and then torch is not needed."""
    if start.runs_here and Store(cache, shelf).is_empty():
        require_torch(purpose)


def check_encoder(embedding: Embedding | None, start: Start) -> None:
    if embedding:
        require_encoder(embedding.cache, "embeddings", "routers: [probe]", start)
