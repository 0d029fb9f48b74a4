"""How much of a model's context a frame takes. It errs low, so that nothing that fits is refused."""

import math
from collections.abc import Mapping
from typing import Any

_FEWEST = 64  # SmolVLM's, for a single tile.


def frame_tokens(config: Mapping[str, Any], processor: Mapping[str, Any], size: tuple[int, int]) -> int:
    """Return the fewest tokens that a frame of this size takes, by the weights' own two settings files."""
    vision = config.get("vision_config") or {}
    if "spatial_merge_size" in vision and "patch_size" in vision:  # As Qwen's: a token for each cell.
        most = processor.get("max_pixels") or (processor.get("size") or {}).get("longest_edge") or math.inf
        scale = min(1, math.sqrt(most / math.prod(size)))
        cell = vision["patch_size"] * vision["spatial_merge_size"]
        return math.prod(int(side * scale // cell) for side in size)
    return int(config.get("mm_tokens_per_image") or config.get("image_seq_length") or _FEWEST)
