"""A frozen image encoder: which one it is, and loading it. torch is imported only to load it."""

from pathlib import Path
from typing import Any, NamedTuple

from referee_lab.config import Probe, TransformersModel, local_folder
from referee_lab.errors import UserError
from referee_lab.models.backends import Identity, backend_for
from referee_lab.models.readiness import require_torch


class LoadedEncoder(NamedTuple):
    processor: Any
    network: Any


def encoder_identity(probe: Probe, cache: Path) -> Identity:
    model = TransformersModel(backend="transformers", weights=probe.encoder, revision=probe.revision)
    known = backend_for("probe", model, cache).identity()
    return {key: known[key] for key in ("weights", "revision", "files") if key in known}


def load_encoder(probe: Probe, identity: Identity, purpose: str, dtype: str = "auto") -> LoadedEncoder:
    """Of a model for images and text, the half that sees. With "auto", in the type that it is stored in."""
    require_torch(purpose)
    import transformers

    # At the top level it asks for torchvision, although it can work with Pillow alone.
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = local_folder(probe.encoder)
    name, revision = (str(folder), "main") if folder else (probe.encoder, identity["revision"])
    try:
        processor = AutoImageProcessor.from_pretrained(name, revision=revision)
        network = transformers.AutoModel.from_pretrained(name, revision=revision, dtype=dtype).eval()
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"probe.encoder: {name} cannot be loaded ({cause}). Name an image encoder.") from None
    return LoadedEncoder(processor, getattr(network, "vision_model", network))
