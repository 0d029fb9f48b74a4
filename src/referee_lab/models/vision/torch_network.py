"""Any image encoder that transformers loads, run in torch."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

# At the top level it asks for torchvision, although it can work with Pillow alone.
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from referee_lab.errors import UserError
from referee_lab.models.readiness import missing_package
from referee_lab.models.vision.patch_grid import Features, layers_read, patch_side

POOLED_SIDE = 224


def _first_words(error: Exception) -> str:
    return " ".join(str(error).split())[:200]


class TorchNetwork:
    """An image encoder, or a multimodal model's vision half. The `dtype` "auto" is the stored one."""

    def __init__(self, name: str, revision: str, dtype: str, device: str = "cpu") -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            whole, loading = transformers.AutoModel.from_pretrained(
                name, revision=revision, dtype=dtype, output_loading_info=True
            )
            self._processor = AutoImageProcessor.from_pretrained(name, revision=revision)
        except (ImportError, OSError, ValueError) as error:
            raise UserError(f"probe.encoder: {name} {_why_not_loaded(error)}") from None
        self._network: Any = getattr(whole, "vision_model", whole).eval().to(device)
        self.patch = patch_side(self._network.config.to_dict())
        used = "" if whole is self._network else "vision_model."
        # transformers fills in what a checkpoint lacks at random, anew at each load.
        missing = sorted(key for key in loading["missing_keys"] if key.startswith(used))
        self._has_pooler = not any(key.startswith("pooler.") for key in missing)
        if needed := [key for key in missing if not key.startswith("pooler.")]:
            raise UserError(
                f"probe.encoder: {name} lacks {len(needed)} of its weights, such as {needed[0]}. "
                "Name a whole image encoder, such as facebook/dinov2-small."
            )

    def _run(self, images: Sequence[Image.Image], processing: dict[str, Any], **options: bool) -> Any:
        pixels = self._processor(images=list(images), return_tensors="pt", **processing).pixel_values
        with torch.inference_mode():
            return self._network(pixel_values=pixels.to(self._network.device, self._network.dtype), **options)

    def hidden_states(self, image: Image.Image) -> list[Features]:
        as_it_is = {"do_resize": False, "do_center_crop": False}
        output = self._run([image], as_it_is, interpolate_pos_encoding=True, output_hidden_states=True)
        states = output.hidden_states
        return [np.asarray(states[layer][0].float().cpu().numpy()) for layer in layers_read(len(states) - 1)]

    def pooled(self, frames: Sequence[bytes]) -> Features:
        """Return the pooled output for each frame, or the class token where no pooling layer is stored.

        Stored routers were fitted on these numbers, so they must not change.
        """
        # Squashed to a square first: the usual centre crop would cut off a hand at the edge.
        square = (POOLED_SIDE, POOLED_SIDE)
        images = [Image.open(io.BytesIO(frame)).resize(square, Image.Resampling.BICUBIC) for frame in frames]
        crops = getattr(self._processor, "do_center_crop", False)
        output = self._run(images, {"size": {"shortest_edge": POOLED_SIDE}} if crops else {})
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        vectors = output.last_hidden_state[:, 0] if pooled is None else pooled
        return np.asarray(vectors.flatten(1).float().cpu().numpy())


def _why_not_loaded(error: Exception) -> str:
    if package := missing_package(error):
        return f"needs the package {package}. Run `pip install {package}`, or name another encoder."
    return f"cannot be loaded ({_first_words(error)}). Name an image encoder."
