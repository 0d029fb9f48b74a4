"""How much memory a checkpoint takes once it is loaded, by the rules of vLLM's loader."""

import re
from collections.abc import Collection, Mapping
from typing import Any

_FULL_PRECISION = ("float32", "float")


def checkpoint_bytes(sizes: Mapping[str, int], indexed: Collection[str]) -> int:
    """Add up one copy of the weights, given each file's size and the files that their index lists."""
    files = [name for name in sizes if name.endswith(".safetensors") and "/" not in name]
    listed = [name for name in files if name in indexed]
    # Mistral's repositories hold the same weights again, in their own format.
    not_mistrals = [name for name in files if not name.startswith("consolidated")]
    return sum(sizes[name] for name in listed or not_mistrals or files)


def loaded_bytes(stored: int, config: Mapping[str, Any], dtype: str, quantization: str | None = None) -> int:
    """Convert a checkpoint's size to its size in memory, where it is cast or quantized as it loads."""
    stated = {**(config.get("text_config") or {}), **{k: v for k, v in config.items() if v is not None}}
    if stated.get("quantization_config"):
        return stored  # It is quantized already.
    stored_bits = 32 if (stated.get("dtype") or stated.get("torch_dtype")) in _FULL_PRECISION else 16
    loaded_bits = 32 if dtype in _FULL_PRECISION else 16
    if quantization == "bitsandbytes":
        loaded_bits = 4
    elif quantization:
        # Methods that name no width, such as awq, only read a checkpoint that they have quantized.
        width = re.search(r"(?:fp|int)(4|8)", quantization)
        loaded_bits = int(width[1]) if width else stored_bits
    return stored * loaded_bits // stored_bits
