"""A class per backend. To add one, subclass `Backend` and list it here under its name in the config."""

from pathlib import Path

from referee_lab.config import Model
from referee_lab.models.backends.base import Backend, Resources
from referee_lab.models.backends.openai.backend import OpenAIBackend
from referee_lab.models.backends.transformers.backend import TransformersBackend
from referee_lab.models.backends.vllm.backend import VllmBackend
from referee_lab.models.calls import Identity

__all__ = ["Backend", "Identity", "Resources", "backend_for"]

_BACKENDS: dict[str, type[Backend]] = {
    "openai": OpenAIBackend,
    "transformers": TransformersBackend,
    "vllm": VllmBackend,
}


def backend_for(name: str, model: Model, cache: Path) -> Backend:
    """Return the backend that runs one entry under `models`."""
    return _BACKENDS[model.backend](name, model, cache)
