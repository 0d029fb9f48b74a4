"""What an encoder sees in a frame as a whole, and in each cell of a coarse grid over it.

It is read at two depths. The last layer knows what things are, and an earlier one their shape and pose.
"""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Features = NDArray[np.float32]
_PATCHES, _FEWEST_ROWS = 144, 4
_CELLS_A_SIDE = {2 / 3: 4, 1.0: 3}  # By the share of the layers passed.
_USUAL_PATCH, _SMALLEST_PATCH = 16, 8
_MOST_SPECIAL_TOKENS = 16  # A class token, and registers.


class Network(Protocol):
    """An image encoder, in whichever library runs it."""

    patch: int
    """The pixels to a side of one patch."""

    def hidden_states(self, image: Image.Image) -> Sequence[Features]:
        """Return the layers that `layers_read` names: (token, channel), or (channel, row, column)."""


def layers_read(layers: int) -> list[int]:
    """Return the numbers of the layers that are read, counting the embedding as 0."""
    return [round(depth * layers) for depth in _CELLS_A_SIDE]


def has_small_stem(config: Mapping[str, Any]) -> bool:
    """Tell whether `patch_size` is only the stride of a first convolution, as ConvNeXt's is."""
    side = config.get("patch_size")
    return isinstance(side, int) and side < _SMALLEST_PATCH


def patch_side(config: Mapping[str, Any]) -> int:
    """Return the pixels to a side of one patch, or the usual number for a network without patches."""
    side = config.get("patch_size")
    return side if isinstance(side, int) and not has_small_stem(config) else _USUAL_PATCH


def resized(frame: bytes, patch: int) -> Image.Image:
    """Scale the whole frame to about 144 patches. The usual centre crop would cut off a hand at the edge."""
    image = Image.open(io.BytesIO(frame)).convert("RGB")
    in_proportion = round(math.sqrt(_PATCHES * image.height / image.width))
    rows = min(max(_FEWEST_ROWS, in_proportion), _PATCHES // _FEWEST_ROWS)
    return image.resize((round(_PATCHES / rows) * patch, rows * patch), Image.Resampling.BICUBIC)


def grids_of(frame: bytes, network: Network) -> list[Features]:
    """Return a grid for each depth. Frames go singly, so that none depends on its batch."""
    image = resized(frame, network.patch)
    rows, columns = image.height // network.patch, image.width // network.patch
    depths = zip(network.hidden_states(image), _CELLS_A_SIDE.values(), strict=True)
    return [_pooled(state, rows, columns, cells) for state, cells in depths]


def _pooled(tokens: Features, rows: int, columns: int, cells: int) -> Features:
    """Return a row for the class token, or the mean where there is none, and then one for each cell."""
    if tokens.ndim == 3:  # A convolutional network's map.
        channels, rows, columns = tokens.shape
        tokens = tokens.reshape(channels, -1).T
    if not 0 <= len(tokens) - rows * columns <= _MOST_SPECIAL_TOKENS:
        raise ValueError(f"{len(tokens)} tokens for {rows * columns} patches")
    tokens = (tokens - tokens.mean(axis=1, keepdims=True)) / np.sqrt(tokens.var(axis=1, keepdims=True) + 1e-5)
    whole = tokens[0] if len(tokens) > rows * columns else tokens.mean(axis=0)
    patches = tokens[-rows * columns :].reshape(rows, columns, tokens.shape[1])
    means = [
        patches[down, across].mean(axis=(0, 1))
        for down in _spans(rows, cells)
        for across in _spans(columns, cells)
    ]
    return np.stack([whole, *means], dtype=np.float32)


def _spans(length: int, cells: int) -> list[slice]:
    """Split a side as adaptive average pooling does: neighbouring cells may share a patch."""
    return [slice(cell * length // cells, math.ceil((cell + 1) * length / cells)) for cell in range(cells)]
