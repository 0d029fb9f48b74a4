"""Image embeddings for the probe. They are cached by frame, and torch is loaded only on a miss."""

import io
import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Probe
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.models.backends import Identity
from referee_lab.models.encoder import LoadedEncoder, encoder_identity, load_encoder
from referee_lab.progress import progress
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest, replacing

_CLIPS_PER_BATCH = 8
_SIDE = 224


class Encoder:
    def __init__(self, probe: Probe, cache: Path) -> None:
        self._probe, self._identity = probe, encoder_identity(probe, cache)
        self._store = Store(cache, "embeddings")

    @cached_property
    def _loaded(self) -> LoadedEncoder:
        return load_encoder(self._probe, self._identity, "the probe")

    def _encode(self, frames: Sequence[bytes]) -> NDArray[np.float32]:
        processor, network = self._loaded
        import torch
        from PIL import Image

        # Squashed to a square first: the usual centre crop would cut off a hand at the edge.
        images = [
            Image.open(io.BytesIO(frame)).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for frame in frames
        ]
        whole = {"size": {"shortest_edge": _SIDE}} if getattr(processor, "do_center_crop", False) else {}
        with torch.inference_mode():
            output = network(**processor(images=images, return_tensors="pt", **whole))
        return np.asarray(output.pooler_output.flatten(1).float().numpy())

    def embed(self, clips: Iterable[Clip], folder: ClipFolder) -> Iterable[NDArray[np.float32]]:
        """The mean over each clip's keyframes."""
        remaining = iter(clips)
        while batch := list(itertools.islice(remaining, _CLIPS_PER_BATCH)):
            keys = [digest(self._identity, _SIDE, clip.sha256) for clip in batch]
            known = {key: self._store.get(key) for key in keys}
            missing = {key: clip for key, clip in zip(keys, batch, strict=True) if known[key] is None}
            if missing:
                vectors = iter(
                    self._encode([frame for clip in missing.values() for frame in folder.frames(clip)])
                )
                for key, clip in missing.items():
                    mean = np.mean([next(vectors) for _ in clip.sha256], axis=0).astype("<f4").tobytes()
                    self._store.put(key, mean)
                    known[key] = mean
            yield from (np.frombuffer(known[key] or b"", dtype="<f4") for key in keys)


def probe_like(wanted: Identity, configured: Probe, cache: Path, router: Path) -> Probe:
    """The encoder that a router was made with."""
    probe = configured if "files" in wanted else Probe(encoder=wanted["weights"], revision=wanted["revision"])
    if encoder_identity(probe, cache) != wanted:
        raise UserError(f"{router} was made with the encoder {wanted['weights']}. Point probe.encoder at it.")
    return probe


def embed_batch(
    probe: Probe | None, cache: Path, folder: ClipFolder, batch: int, batches: int, part: Path
) -> None:
    with replacing(part, "wb") as file, progress("embeddings", len(folder) // batches) as bar:
        mine = itertools.islice(folder, batch, None, batches)
        for vector in Encoder(probe, cache).embed(mine, folder) if probe else []:
            file.write(vector.tobytes())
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
