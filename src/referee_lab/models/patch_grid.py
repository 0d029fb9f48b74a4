"""What an encoder sees in a frame as a whole, and in each cell of a coarse grid over it."""

import io
import math

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from referee_lab.errors import UserError
from referee_lab.models.encoder import LoadedEncoder

_PATCHES, _GRID = 144, 4
_USUAL_PATCH = 16


def pixels_of(frame: bytes, encoder: LoadedEncoder) -> torch.Tensor:
    """The whole frame in its own proportions: the usual centre crop would cut off a hand at the edge."""
    image, patch = Image.open(io.BytesIO(frame)).convert("RGB"), _patch_side(encoder)
    rows = min(max(_GRID, round(math.sqrt(_PATCHES * image.height / image.width))), _PATCHES // _GRID)
    image = image.resize((round(_PATCHES / rows) * patch, rows * patch), Image.Resampling.BICUBIC)
    return encoder.processor(image, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values


def _patch_side(encoder: LoadedEncoder) -> int:
    side = getattr(encoder.network.config, "patch_size", None)
    return side if isinstance(side, int) else _USUAL_PATCH


@torch.inference_mode()
def grid_of(frame: bytes, encoder: LoadedEncoder) -> NDArray[np.float32]:
    """A row for the whole frame, and one for each cell. Frames go singly, so none depends on its batch."""
    network = encoder.network
    try:
        pixels = pixels_of(frame, encoder).to(network.device, network.dtype)
        seen = network(pixel_values=pixels, interpolate_pos_encoding=True).last_hidden_state[0].float()
        whole, patches = _laid_out(seen, *(side // _patch_side(encoder) for side in pixels.shape[2:]))
    except (RuntimeError, TypeError, ValueError) as error:
        raise UserError(
            f"probe.encoder: a {network.config.model_type} model gave no features for a frame's patches "
            f"({' '.join(str(error).split())[:200]}). Name a plain vision transformer or a convolutional "
            "network, such as facebook/dinov2-small."
        ) from None
    cells = torch.nn.functional.adaptive_avg_pool2d(patches, _GRID).flatten(1).T
    return np.asarray(torch.vstack([whole, cells]).cpu().numpy())


def _laid_out(seen: torch.Tensor, rows: int, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The class token, or the mean where there is none, and the patches as (channel, row, column)."""
    if seen.ndim == 3:  # A convolutional network's map.
        return seen.mean(dim=(1, 2)), seen
    patches = seen[-rows * columns :].T.reshape(seen.shape[1], rows, columns)
    return seen[0] if len(seen) > rows * columns else seen.mean(dim=0), patches
