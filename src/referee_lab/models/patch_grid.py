"""What an encoder sees in a frame as a whole, and in each cell of a coarse grid over it.

It is read at two depths. The last layer knows what things are, and an earlier one their shape and pose.
"""

import io
import math

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn.functional import adaptive_avg_pool2d, layer_norm

from referee_lab.errors import UserError
from referee_lab.models.encoder import LoadedEncoder

_PATCHES, _FEWEST_ROWS = 144, 4
_GRIDS = {2 / 3: 4, 1.0: 3}
"""By the share of the layers passed, the cells to a side."""
_USUAL_PATCH = 16


def pixels_of(frame: bytes, encoder: LoadedEncoder) -> torch.Tensor:
    """The whole frame in its own proportions: the usual centre crop would cut off a hand at the edge."""
    image, patch = Image.open(io.BytesIO(frame)).convert("RGB"), _patch_side(encoder)
    rows = min(
        max(_FEWEST_ROWS, round(math.sqrt(_PATCHES * image.height / image.width))), _PATCHES // _FEWEST_ROWS
    )
    image = image.resize((round(_PATCHES / rows) * patch, rows * patch), Image.Resampling.BICUBIC)
    return encoder.processor(image, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values


def _patch_side(encoder: LoadedEncoder) -> int:
    side = getattr(encoder.network.config, "patch_size", None)
    return side if isinstance(side, int) else _USUAL_PATCH


@torch.inference_mode()
def grids_of(frame: bytes, encoder: LoadedEncoder) -> list[NDArray[np.float32]]:
    """One for each depth. Frames go singly, so that none depends on its batch."""
    network = encoder.network
    try:
        pixels = pixels_of(frame, encoder).to(network.device, network.dtype)
        layers = network(
            pixel_values=pixels, interpolate_pos_encoding=True, output_hidden_states=True
        ).hidden_states
        rows, columns = (side // _patch_side(encoder) for side in pixels.shape[2:])
        return [
            _pooled(layers[round(depth * (len(layers) - 1))][0].float(), rows, columns, cells)
            for depth, cells in _GRIDS.items()
        ]
    except (RuntimeError, TypeError, ValueError) as error:
        raise UserError(
            f"probe.encoder: a {network.config.model_type} model gave no features for a frame's patches "
            f"({' '.join(str(error).split())[:200]}). Name a plain vision transformer or a convolutional "
            "network, such as facebook/dinov2-small."
        ) from None


def _pooled(seen: torch.Tensor, rows: int, columns: int, cells: int) -> NDArray[np.float32]:
    """A row for the class token, or the mean where there is none, and then one for each cell."""
    if seen.ndim == 3:  # A convolutional network's map.
        (rows, columns), seen = seen.shape[1:], seen.flatten(1).T
    seen = layer_norm(seen, seen.shape[1:])
    whole = seen[0] if len(seen) > rows * columns else seen.mean(dim=0)
    patches = seen[-rows * columns :].T.reshape(seen.shape[1], rows, columns)
    return np.asarray(torch.vstack([whole, adaptive_avg_pool2d(patches, cells).flatten(1).T]).cpu().numpy())
