"""A frame's features for a learned referee, cached by content. torch is loaded only on a miss."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Probe
from referee_lab.models.encoder import LoadedEncoder, encoder_identity, load_encoder
from referee_lab.models.gpus import fastest_dtype, lease, visible_gpus
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest

SHELF, PURPOSE = "features", "audit.learn"
_SIZE_AND_SCALE = struct.Struct("<If")
_FORMAT = 2
"""Raise it with any change to what `grids_of` computes."""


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

    def of(self, hashes: Sequence[str], frames: Callable[[], Sequence[bytes]]) -> list[NDArray[np.float32]]:
        """For each depth of the encoder, a row for each of a clip's keyframes."""
        rows = []
        for place, content in enumerate(hashes):
            key = digest(self._identity, self._dtype, _FORMAT, content)
            if (stored := self._store.get(key)) is None:
                self._store.put(key, stored := self._encode(frames()[place]))
            rows.append(_unpacked(stored))
        return [np.stack(depth) for depth in zip(*rows, strict=True)]

    def _encode(self, frame: bytes) -> bytes:
        encoder = self._encoder
        from referee_lab.models.patch_grid import grids_of

        return b"".join(map(_packed, grids_of(frame, encoder)))


def _packed(grid: NDArray[np.float32]) -> bytes:
    scale = float(np.abs(grid).max()) / 127 or 1
    return _SIZE_AND_SCALE.pack(grid.size, scale) + bytes(np.rint(grid / scale).astype(np.int8).tobytes())


def _unpacked(stored: bytes) -> Iterator[NDArray[np.float32]]:
    file = io.BytesIO(stored)
    while header := file.read(_SIZE_AND_SCALE.size):
        size, scale = _SIZE_AND_SCALE.unpack(header)
        yield np.frombuffer(file.read(size), np.int8) * np.float32(scale)
