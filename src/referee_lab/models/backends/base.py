"""What every backend answers for itself. The Snakefile imports the backends, so heavy imports come late."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from referee_lab.config import Clips, Model
from referee_lab.errors import UserError
from referee_lab.models.calls import Connection, Identity, ModelUnavailableError
from referee_lab.models.cost import Account

# Any setting that is not listed here is part of the identity, so a new one is safe by default.
OPERATIONAL = {
    "api_key_env", "batch_size", "command", "concurrency", "cost", "device", "gpu_memory_share", "jobs",
    "max_wait", "port", "retries", "send_n", "startup_timeout", "tensor_parallel", "timeout", "url",
}  # fmt: skip


class Resources(NamedTuple):
    threads: int
    gpu: int
    mem_mb: int


@dataclass(frozen=True)
class Backend(ABC):
    name: str
    model: Model
    cache: Path
    loads_weights: ClassVar[bool] = False

    @property
    @abstractmethod
    def known_as(self) -> str:
        """The served name, or the public name of the weights."""

    @property
    def stated_revision(self) -> str | None:
        """The branch, tag or commit of the weights that the config asks for."""
        return None

    @property
    def address(self) -> str | None:
        """Where a server that we do not start listens."""
        return None

    def settings(self) -> Identity:
        """The identity as the config states it, before the weights are looked up."""
        return self.model.model_dump(mode="json", exclude=OPERATIONAL)

    def identity(self) -> Identity:
        """Everything that can change an answer, and nothing else."""
        return self.settings()

    def named_files(self) -> list[Path]:
        """Local files whose content decides the answers: weights, and a chat template or the like."""
        return []

    def is_resolved(self) -> bool:
        """Whether `identity` can answer without the network."""
        return True

    @abstractmethod
    def resources(self, gpus: int) -> Resources:
        """What one job needs, on a machine with that many GPUs."""

    @abstractmethod
    def jobs(self, clips: int | None, gpus: int, batches: int | None) -> int:
        """How many jobs share the clips. Their number may be unknown, and `batches` is the user's wish."""

    @abstractmethod
    def callers(self, jobs: int) -> int:
        """How many clips each of that many jobs asks about at once."""

    def check_ready(self, runs_here: bool = True, clips: Clips | None = None) -> None:
        """Refuse before any large download or call. A login node's hardware is not where the job runs."""
        try:
            self._check(runs_here, clips)
        except UserError as error:
            raise ModelUnavailableError(str(error)) from None

    @abstractmethod
    def _check(self, runs_here: bool, clips: Clips | None) -> None: ...

    def check_fits(self, frames: Sequence[bytes]) -> None:  # noqa: B027 - few backends can tell
        """Refuse, before the model is opened, a clip that is too much for its context."""

    @abstractmethod
    def open(self, keyframes: int, log: Path, account: Account) -> AbstractAsyncContextManager[Connection]:
        """Load, start or connect to the model. Each call is charged to `account` before it is made."""
