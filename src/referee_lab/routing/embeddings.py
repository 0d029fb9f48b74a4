"""Finding the image encoder that a stored router was made with."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Probe
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Identity
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import AS_STORED, Encoder
from referee_lab.progress import progress
from referee_lab.storage.files import replacing


def probe_like(wanted: Identity, configured: Probe, cache: Path, router: Path) -> Probe:
    """Return the `probe` settings whose identity is `wanted`, the one that `router` records."""
    probe = configured if "files" in wanted else Probe(encoder=wanted["weights"], revision=wanted["revision"])
    found = encoder_identity(probe, cache, "pooled")
    if "pooling" in found and "pooling" not in wanted:
        raise UserError(
            f"{router} was fitted on {wanted['weights']} through a pooling layer that may have been random. "
            "Make the router again: no model is asked anew."
        )
    if found != wanted:
        raise UserError(f"{router} was made with the encoder {wanted['weights']}. Point probe.encoder at it.")
    return probe


def embed_batch(
    probe: Probe | None, cache: Path, folder: ClipFolder, batch: int, batches: int, part: Path
) -> None:
    with replacing(part, "wb") as file, progress("embeddings", len(folder) // batches) as bar:
        mine = itertools.islice(folder, batch, None, batches)
        if probe:
            encoder = Encoder(probe, cache, AS_STORED)
            for clip in mine:
                file.write(encoder.pooled(clip.sha256, partial(folder.frames, clip)).tobytes())
                bar.update()


def read_embeddings(parts: Sequence[Path], clips: int) -> NDArray[np.float32] | None:
    """Batch k of n holds clips k, k + n, and so on."""
    width = sum(part.stat().st_size for part in parts) // 4 // max(1, clips)
    if not width:
        return None
    joined = np.empty((clips, width), dtype=np.float32)
    for batch, part in enumerate(parts):
        joined[batch :: len(parts)] = np.fromfile(part, dtype="<f4").reshape(-1, width)
    return joined
