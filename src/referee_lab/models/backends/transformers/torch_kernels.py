"""Makes torch faster on a CPU, with results that differ only by rounding."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn import functional

from referee_lab.models.gpus import cpu_has

# Below these many tokens the loop over heads costs more than it saves. Above, the scores outgrow the cache.
_ATTENTION_TOKENS = range(256, 2049)
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


def reuse_freed_memory() -> None:
    """Have glibc keep freed tensors' memory. Mapping it afresh for each layer takes a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def fastest_kernels(device: str, dtype: torch.dtype) -> Callable[[], AbstractContextManager[Any]]:
    """Return the context to run a network in. On AMD processors, torch's own choice is half as fast."""
    is_native = dtype == torch.float32 or (dtype == torch.bfloat16 and cpu_has("avx512_bf16"))
    has_onednn = hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return OneDnn if device == "cpu" and cpu_has("AuthenticAMD") and is_native and has_onednn else nullcontext


class OneDnn(torch.overrides.TorchFunctionMode):
    """Sends linear layers, and a vision tower's attention, to oneDNN. All else runs as it would."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if function is functional.linear and not options and _is_plain_product(*args[:2]):
            return _linear(*args)
        if function is functional.scaled_dot_product_attention and _is_full_attention(args, options):
            query, key, value = args
            return _attention(query, key, value, options.get("scale") or query.shape[-1] ** -0.5)
        return function(*args, **options)


def _is_plain_product(rows: Any, weight: Any) -> bool:
    is_dense = type(weight) in (torch.Tensor, torch.nn.Parameter)  # A quantized one is of a subclass.
    return bool(is_dense and weight.ndim == 2 and rows.ndim > 1 and rows.dtype == weight.dtype)


def _linear(rows: Any, weight: Any, bias: Any = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _is_full_attention(args: Any, options: dict[str, Any]) -> bool:
    """Tell whether every token attends to every other, as an image's patches do."""
    if len(args) != 3 or options.get("attn_mask") is not None or options.get("is_causal"):
        return False
    query, key, value = args
    return query.ndim == 4 and query.shape == key.shape == value.shape and key.shape[2] in _ATTENTION_TOKENS


def _attention(query: Any, key: Any, value: Any, scale: float) -> Any:
    """Attend head by head. As in torch's own kernel, the scores are in float32 whatever the type."""
    mixed = torch.empty_like(query)
    for image in range(len(query)):
        for head in range(query.shape[1]):
            queries, keys, values = (part[image, head].float() for part in (query, key, value))
            scores = _linear(queries * scale, keys.contiguous())
            mixed[image, head] = _linear(scores.softmax(-1), values.T.contiguous())
    return mixed
