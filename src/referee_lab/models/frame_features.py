"""A frame's features for a learned referee, cached by content. torch is loaded only on a miss."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Probe
from referee_lab.files import digest
from referee_lab.models.encoder import LoadedEncoder, encoder_identity, load_encoder
from referee_lab.models.gpus import fastest_dtype, lease, visible_gpus
from referee_lab.store import Store

SHELF, PURPOSE = "features", "audit.learn"
_FORMAT = 1
"""Raise it with any change to what `grid_of` computes."""


def features_dtype() -> str:
    """A GPU waits for the frames in any type, so there the exact one is free."""
    return "float32" if visible_gpus() else fastest_dtype("cpu")


class FrameFeatures(ExitStack):
    """With `gpu`, it holds one, if there is one, from the first miss to the end of its `with` block."""

    def __init__(self, probe: Probe, cache: Path, dtype: str, gpu: bool = False) -> None:
        super().__init__()
        self._probe, self._identity, self._dtype = probe, encoder_identity(probe, cache), dtype
        self._store, self._gpu = Store(cache, SHELF), gpu

    @cached_property
    def _encoder(self) -> LoadedEncoder:
        encoder = load_encoder(self._probe, self._identity, PURPOSE, self._dtype)
        import torch

        gpus, _ = self.enter_context(lease(int(self._gpu and torch.cuda.is_available())))
        encoder.network.to(f"cuda:{visible_gpus().index(gpus[0])}" if gpus else "cpu")
        return encoder

    def of(self, hashes: Sequence[str], frames: Callable[[], Sequence[bytes]]) -> NDArray[np.float32]:
        """A row for each of a clip's keyframes."""
        rows = []
        for place, content in enumerate(hashes):
            key = digest(self._identity, self._dtype, _FORMAT, content)
            if (stored := self._store.get(key)) is None:
                self._store.put(key, stored := self._encode(frames()[place]))
            rows.append(_unpacked(stored))
        return np.stack(rows)

    def _encode(self, frame: bytes) -> bytes:
        encoder = self._encoder
        from referee_lab.models.patch_grid import grid_of

        return _packed(grid_of(frame, encoder))


def _packed(grid: NDArray[np.float32]) -> bytes:
    """The number of rows, a scale for each, and then a byte for each value."""
    scales = (np.abs(grid).max(axis=1, keepdims=True) / 127 + 1e-12).astype("<f4")
    return bytes([len(grid)]) + scales.tobytes() + np.rint(grid / scales).astype(np.int8).tobytes()


def _unpacked(stored: bytes) -> NDArray[np.float32]:
    scales = np.frombuffer(stored, "<f4", count=stored[0], offset=1)
    values = np.frombuffer(stored, np.int8, offset=1 + scales.nbytes).reshape(len(scales), -1)
    return np.asarray(values * scales[:, None], np.float32).ravel()
