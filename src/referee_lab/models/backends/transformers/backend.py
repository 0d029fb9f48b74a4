"""`backend: transformers`: weights loaded into the job's own process."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import TransformersModel
from referee_lab.models.backends.base import FrameLimits
from referee_lab.models.backends.memory import loaded_bytes
from referee_lab.models.backends.transformers.engine import Engine
from referee_lab.models.backends.weights import WeightsBackend
from referee_lab.models.calls import Connection, Identity
from referee_lab.models.cost import Account
from referee_lab.models.gpus import fastest_dtype, lease, visible_gpus
from referee_lab.models.readiness import require_torch

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TransformersBackend(WeightsBackend):
    """A model whose weights transformers loads into the job's own process."""

    model: TransformersModel

    @property
    def dtype(self) -> str:
        """The type that it computes in, with `auto` settled for this machine."""
        return fastest_dtype(self.model.device) if self.model.dtype == "auto" else self.model.dtype

    def _resolved(self) -> Identity:
        return super()._resolved() | {"dtype": self.dtype}

    def callers(self, jobs: int, asks_per_clip: int) -> int:
        # With one clip to spare, no clip enters a batch before all its questions have been put.
        return (self.model.batch_size + 1) * asks_per_clip

    def _in_memory(self, size: int) -> int:
        return loaded_bytes(size, self.settings_file("config.json"), self.dtype)

    def _check_software(self) -> None:
        require_torch("the transformers backend")

    @asynccontextmanager
    async def open(self, frames: FrameLimits, log: Path, account: Account) -> AsyncIterator[Connection]:
        from referee_lab.models.backends.transformers.torch_model import TorchModel

        logger.info("Loading %s in %s.", self.known_as, self.dtype)
        model = self.model.model_copy(update={"dtype": self.dtype})
        with lease(self.gpus_needed) as (gpus, _):
            device = f"cuda:{visible_gpus().index(gpus[0])}" if gpus else "cpu"
            loaded = TorchModel(model, None if self.folder else self.commit(), device)
            yield Engine(loaded.generate, model.batch_size, account)
