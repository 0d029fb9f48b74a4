"""A clip's image features, cached by the content of its frames. The network is loaded only on a miss."""

import io
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from referee_lab.config import Probe, local_folder
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.messages.progress import progress
from referee_lab.models.encoder import (
    INT8,
    PRECISIONS,
    PURPOSES,
    Readout,
    encoder_config,
    encoder_identity,
    fastest_precision,
    feature_store,
    int8_runtime,
    weights_file,
)
from referee_lab.models.gpus import lease, visible_gpus
from referee_lab.models.readiness import require_packages, require_torch
from referee_lab.models.vision.patch_grid import Features, Network, grids_of, has_small_stem
from referee_lab.storage.files import digest, write_text

if TYPE_CHECKING:
    from referee_lab.models.vision.torch_network import TorchNetwork

Frames = Callable[[], Sequence[bytes]]
AS_STORED = "auto"
"""The precision of the pooled output: whichever type the weights are stored in."""
_SIZE_AND_SCALE = struct.Struct("<If")
# Parts of the cache's keys. A change to what is computed needs a new number.
_GRID_VERSION, _SMALL_STEM_GRID_VERSION, _POOLED_VERSION = 2, 3, 224
_FRAMES_LOOKED_UP = 32


class Encoder(ExitStack):
    """A frozen image encoder. With `gpu`, it holds one from its first miss to the end of its `with` block."""

    def __init__(self, probe: Probe, cache: Path, precision: str, gpu: bool = False) -> None:
        super().__init__()
        self.precision = precision
        self._probe, self._cache, self._gpu = probe, cache, gpu
        self._identity, self._config = encoder_identity(probe, cache), encoder_config(probe, cache)
        self._pooled_identity = encoder_identity(probe, cache, "pooled")
        self._runtime = int8_runtime(cache) if precision == INT8 else []
        self._grids, self._pooled = feature_store(cache, "grid"), feature_store(cache, "pooled")

    def grids(self, hashes: Sequence[str], frames: Frames) -> list[Features]:
        """Return, for each depth of the encoder, a row for each of a clip's keyframes."""
        rows = []
        for place, content in enumerate(hashes):
            if (stored := self._grids.get(key := self._grid_key(content))) is None:
                stored = b"".join(map(_packed, self._compute_grids(frames()[place])))
                self._grids.put(key, stored)
            rows.append(_unpacked(stored))
        return [np.stack(depth) for depth in zip(*rows, strict=True)]

    def pooled(self, hashes: Sequence[str], frames: Frames) -> Features:
        """Return the encoder's own pooled output, averaged over a clip's keyframes."""
        key = digest(self._pooled_identity, _POOLED_VERSION, hashes)
        if (stored := self._pooled.get(key)) is None:
            stored = self._in_torch.pooled(frames()).mean(axis=0).astype("<f4").tobytes()
            self._pooled.put(key, stored)
        return np.frombuffer(stored, "<f4")

    def has_grids(self, content: str) -> bool:
        """Tell whether the cache holds the features of the frame with this hash."""
        return self._grids.get(self._grid_key(content)) is not None

    def _grid_key(self, content: str) -> str:
        version = _SMALL_STEM_GRID_VERSION if has_small_stem(self._config) else _GRID_VERSION
        return digest(self._identity, self.precision, version, content, *self._runtime)

    def _compute_grids(self, frame: bytes) -> list[Features]:
        network = self._in_onnxruntime if self.precision == INT8 else self._in_torch
        try:
            return grids_of(frame, network)
        except (RuntimeError, TypeError, ValueError) as error:
            raise UserError(
                f"probe.encoder: a {self._config.get('model_type')} model gave no features for a frame's "
                f"patches ({' '.join(str(error).split())[:200]}). Name a plain vision transformer or a "
                "convolutional network, such as facebook/dinov2-small."
            ) from None

    @cached_property
    def _in_onnxruntime(self) -> Network:
        require_packages(PURPOSES["grid"], "onnxruntime", "onnx", "safetensors")
        from referee_lab.models.vision.dinov2_int8 import Dinov2Int8

        processor = encoder_config(self._probe, self._cache, "preprocessor_config.json")
        try:
            return Dinov2Int8(weights_file(self._probe, self._cache), self._config, processor)
        except KeyError as missing:
            raise UserError(
                f"probe.encoder: {self._identity['weights']} lacks the weight {missing}. "
                "Name a whole image encoder, such as facebook/dinov2-small."
            ) from None

    @cached_property
    def _in_torch(self) -> "TorchNetwork":
        require_torch(PURPOSES["pooled" if self.precision == AS_STORED else "grid"])
        import torch

        from referee_lab.models.vision.torch_network import TorchNetwork

        gpus, _ = self.enter_context(lease(int(self._gpu and torch.cuda.is_available())))
        device = f"cuda:{visible_gpus().index(gpus[0])}" if gpus else "cpu"
        if folder := local_folder(self._probe.encoder):
            return TorchNetwork(str(folder), "main", self.precision, device)
        return TorchNetwork(self._probe.encoder, self._identity["revision"], self.precision, device)


def _packed(grid: Features) -> bytes:
    scale = float(np.abs(grid).max()) / 127 or 1
    return _SIZE_AND_SCALE.pack(grid.size, scale) + bytes(np.rint(grid / scale).astype(np.int8).tobytes())


def _unpacked(stored: bytes) -> Iterator[Features]:
    file = io.BytesIO(stored)
    while header := file.read(_SIZE_AND_SCALE.size):
        size, scale = _SIZE_AND_SCALE.unpack(header)
        yield np.frombuffer(file.read(size), np.int8) * np.float32(scale)


def choose_precision(probe: Probe, cache: Path, folder: ClipFolder, gpu: bool = False) -> str:
    """Return the precision in which the cache holds most of these clips, or else the fastest."""
    step = max(1, len(folder) // _FRAMES_LOOKED_UP)
    sample = [clip.sha256[0] for clip in itertools.islice(folder, 0, None, step)]
    for precision in PRECISIONS:
        if 2 * sum(map(Encoder(probe, cache, precision).has_grids, sample)) > len(sample):
            return precision
    return fastest_precision(probe, cache, gpu)


def encode_batch(
    probe: Probe,
    cache: Path,
    readout: Readout,
    folders: Sequence[ClipFolder],
    batch: int,
    batches: int,
    part: Path,
    precision: str | None = None,
    gpu: bool = False,
) -> None:
    """Put one batch's share of each folder's features into the cache, and write their precision to `part`."""
    if readout == "pooled":
        precision = AS_STORED
    elif precision is None:
        precision = choose_precision(probe, cache, max(folders, key=len), gpu)
    with Encoder(probe, cache, precision, gpu) as encoder:
        encode = encoder.pooled if readout == "pooled" else encoder.grids
        for folder in folders:
            with progress("features", len(range(batch, len(folder), batches))) as bar:
                for clip in itertools.islice(folder, batch, None, batches):
                    encode(clip.sha256, partial(folder.frames, clip))
                    bar.update()
    write_text(part, precision)


def precision_of(parts: Sequence[Path]) -> str:
    """Return the one precision of a pool. What a batch on other hardware computed is computed again."""
    return parts[0].read_text()


def clip_features(
    probe: Probe, cache: Path, folder: ClipFolder, parts: Sequence[Path], step: int = 1
) -> Iterator[list[Features]]:
    """Yield `Encoder.grids` for every `step`-th clip, after the batches that wrote `parts`."""
    with Encoder(probe, cache, precision_of(parts)) as encoder:
        for clip in itertools.islice(folder, 0, None, step):
            yield encoder.grids(clip.sha256, partial(folder.frames, clip))


def pooled_features(probe: Probe, cache: Path, folder: ClipFolder) -> Features:
    """Return `Encoder.pooled` for every clip, as the rows of one array."""
    with Encoder(probe, cache, AS_STORED) as encoder:
        rows = [encoder.pooled(clip.sha256, partial(folder.frames, clip)) for clip in folder]
    return np.array(rows, np.float32)
