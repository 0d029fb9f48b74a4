"""Which image encoder a study uses, and what it needs. Planning imports this, so it loads no arrays."""

from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from referee_lab.config import Probe, TransformersModel
from referee_lab.models.backends.transformers.backend import TransformersBackend
from referee_lab.models.calls import Identity
from referee_lab.models.gpus import fastest_dtype, visible_gpus
from referee_lab.models.readiness import require_torch
from referee_lab.storage.cache import PackedStore, Store
from referee_lab.storage.files import digest

Readout = Literal["grid", "pooled"]
"""Patches pooled to a grid, for learning; or the encoder's own pooled output, which stored routers use."""
INT8 = "int8"
PRECISIONS = (INT8, "float32", "bfloat16")
PURPOSES: dict[Readout, str] = {"grid": "learning from image features", "pooled": "routers: [probe]"}
_NAMESPACES: dict[Readout, str] = {"grid": "features", "pooled": "embeddings"}
# These end in a dense pooling layer, which most of their checkpoints leave out.
_DENSE_POOLERS = ("vit", "deit", "ijepa")


def _weights(probe: Probe, cache: Path) -> TransformersBackend:
    model = TransformersModel(backend="transformers", weights=probe.encoder, revision=probe.revision)
    return TransformersBackend("probe", model, cache, config_key="probe.encoder")


def encoder_identity(probe: Probe, cache: Path, readout: Readout = "grid") -> Identity:
    """Return the encoder's name, with its commit or the hash of its files."""
    known = _weights(probe, cache).identity()
    identity: Identity = {key: known[key] for key in ("weights", "revision", "files") if key in known}
    if readout == "pooled" and encoder_config(probe, cache).get("model_type") in _DENSE_POOLERS:
        identity["pooling"] = "stored weights only"  # Sets it apart from what a random layer once gave.
    return identity


def encoder_config(probe: Probe, cache: Path, name: str = "config.json") -> dict[str, Any]:
    """Read a settings file of the encoder. It is cached, so that cached features need no weights."""
    store, key = Store(cache, "encoders"), digest(encoder_identity(probe, cache), name)
    config = store.get_json(key)
    if config is None and (config := _weights(probe, cache).settings_file(name)):
        store.put_json(key, config)
    return dict(config)


def encoder_files(probe: Probe) -> list[Path]:
    """List the files of an encoder that is a local folder."""
    return _weights(probe, Path()).named_files()


def feature_store(cache: Path, readout: Readout) -> PackedStore:
    """Return the cache's shelf for one kind of features."""
    return PackedStore(cache, _NAMESPACES[readout])


def _onnxruntime_version() -> str | None:
    for build in ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(build)
    return None


def int8_runtime(cache: Path) -> list[str]:
    """Return what onnxruntime's version adds to the key of int8 features, whose rounding depends on it.

    The first version that a cache meets adds nothing, so it keeps the features from before versions counted.
    Where onnxruntime is not installed, the last one met stands.
    """
    store, first, last = Store(cache, "encoders"), digest("first onnxruntime"), digest("last onnxruntime")
    version = _onnxruntime_version()
    if version and version != store.get_json(last):
        with suppress(OSError):  # A cache that is read-only still serves its features.
            store.keep_first(first, version)
            store.put_json(last, version)
    version = version or store.get_json(last)
    return [] if store.get_json(first) in (None, version) else [version]


def require_encoder(probe: Probe, cache: Path, readout: Readout) -> None:
    """Refuse a run that lacks the encoder's packages, unless the cache may hold all that it needs."""
    if feature_store(cache, readout).is_empty():
        require_torch(PURPOSES[readout])


def encoder_gpus(readout: Readout, gpus: int) -> int:
    """Return how many of a run's `gpus` one job of the encoder takes."""
    return min(1, gpus) if readout == "grid" else 0


def torch_precision() -> str:
    """Return the type that torch computes in here. A GPU waits for frames, so there the exact one is free."""
    return "float32" if visible_gpus() else fastest_dtype("cpu")


def fastest_precision(probe: Probe, cache: Path, gpu: bool = False) -> str:
    """Return int8 where onnxruntime can run this encoder on the CPU, or else torch's type."""
    config = encoder_config(probe, cache)
    is_plain_dinov2 = (
        config.get("model_type") == "dinov2"
        and config.get("hidden_act") == "gelu"
        and config.get("qkv_bias")
        and not config.get("use_swiglu_ffn")
        and (config.get("dtype") or config.get("torch_dtype")) in ("float32", "float16")
    )
    # The default profile grants a job a GPU even on a machine that has none.
    if (gpu and visible_gpus()) or not (is_plain_dinov2 and find_spec("onnxruntime") and find_spec("onnx")):
        return torch_precision()
    try:
        weights_file(probe, cache)
    except FileNotFoundError:  # They come in shards, or in torch's own format.
        return torch_precision()
    return INT8


def weights_file(probe: Probe, cache: Path) -> Path:
    """Return the encoder's checkpoint, downloading it if need be."""
    return _weights(probe, cache).file("model.safetensors")
