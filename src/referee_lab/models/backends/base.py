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
from referee_lab.models.identity import model_key
from referee_lab.models.public import public_setting

# Any setting that is not listed here is part of the identity, so a new one is safe by default.
OPERATIONAL = {
    "api_key_env", "batch_size", "command", "concurrency", "cost", "device", "gpu_memory_share", "jobs",
    "max_wait", "port", "retries", "send_n", "startup_timeout", "tensor_parallel", "timeout", "url",
}  # fmt: skip


class Resources(NamedTuple):
    """What one job asks Snakemake for."""

    threads: int
    gpu: int
    mem_mb: int


class FrameLimits(NamedTuple):
    """The most that one call holds, which a server may set memory aside for."""

    keyframes: int
    longest_side: int


@dataclass(frozen=True)
class Backend(ABC):
    """Runs one entry under `models`: it knows the model's identity and needs, and how to open it."""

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

    def _stated(self) -> Identity:
        return self.model.model_dump(mode="json", exclude=OPERATIONAL)

    def settings(self) -> Identity:
        """Return the identity as the config states it, before anything is looked up. It holds no path."""
        settings: Identity = public_setting(self._stated())
        return settings

    @abstractmethod
    def identity(self) -> Identity:
        """Return everything that can change an answer, and nothing else. The cache keeps what it looks up."""

    def key(self) -> str:
        """Return the hash of the identity that this model's answers are bound to."""
        return model_key(self.cache, self.identity())

    def served_weights(self) -> str | None:
        """Return what another's server says of its weights, or else last said. It stores nothing."""
        return None

    def named_files(self) -> list[Path]:
        """List the local files whose content decides the answers: weights, a chat template or the like."""
        return []

    def is_resolved(self) -> bool:
        """Tell whether `identity` can answer even without the network."""
        return True

    @abstractmethod
    def resources(self, gpus: int) -> Resources:
        """Return what one job needs, on a machine with that many GPUs."""

    @abstractmethod
    def jobs(self, clips: int | None, gpus: int, batches: int | None) -> int:
        """Return how many jobs share the clips, whose number may be unknown. `batches` is the user's wish."""

    @abstractmethod
    def callers(self, jobs: int, asks_per_clip: int) -> int:
        """Return how many requests each of `jobs` jobs has under way at once."""

    def check_ready(self, runs_here: bool = True, clips: Clips | None = None) -> None:
        """Refuse before any large download or call. A login node's hardware is not where the job runs."""
        try:
            self._check(runs_here, clips)
        except ModelUnavailableError:
            raise
        except UserError as error:
            raise ModelUnavailableError(str(error)) from None

    @abstractmethod
    def _check(self, runs_here: bool, clips: Clips | None) -> None: ...

    def check_fits(self, frames: Sequence[bytes]) -> None:  # noqa: B027 - few backends can tell
        """Refuse, before the model is opened, a clip that is too much for its context."""

    @abstractmethod
    def open(
        self, frames: FrameLimits, log: Path, account: Account
    ) -> AbstractAsyncContextManager[Connection]:
        """Load, start or connect to the model. Each call is charged to `account` before it is made."""
