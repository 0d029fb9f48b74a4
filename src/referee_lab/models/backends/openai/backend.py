"""`backend: openai`: a server that someone else runs."""

import socket
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from referee_lab.config import Clips, OpenAIModel
from referee_lab.models.backends.base import Backend, FrameLimits, Resources
from referee_lab.models.calls import Connection, Identity, ModelUnavailableError
from referee_lab.models.cost import Account
from referee_lab.models.identity import ServedWeights, keep_replies_of, recorded_identity

_OPT_IN = {"between_frames", "send_temperature"}


@dataclass(frozen=True)
class OpenAIBackend(Backend):
    """A model behind a server that someone else runs."""

    model: OpenAIModel

    @property
    def known_as(self) -> str:
        return self.model.name or self.name

    @property
    def address(self) -> str | None:
        return self.model.url

    @property
    def _named_model(self) -> OpenAIModel:
        return self.model.model_copy(update={"name": self.known_as})

    def _stated(self) -> Identity:
        # Left out while at their defaults, so that replies from before these settings existed are found.
        unset = _OPT_IN - self.model.model_dump(exclude_defaults=True).keys()
        stated = {key: value for key, value in super()._stated().items() if key not in unset}
        return stated | {"name": self.known_as}

    def served_weights(self) -> str | None:
        from referee_lab.models.backends.openai.served import stated_weights

        known = ServedWeights(self.cache, self.settings(), self.address)
        return stated_weights(self._named_model) or known.last_known()

    def identity(self) -> Identity:
        from referee_lab.models.backends.openai.served import stated_weights

        keep_replies_of(self.cache, self._stated())
        settings = self.settings()
        if self.address is None and (recorded := recorded_identity(self.cache, settings)):
            return recorded
        return ServedWeights(self.cache, settings, self.address).identity(stated_weights(self._named_model))

    def resources(self, gpus: int) -> Resources:
        return Resources(threads=1, gpu=0, mem_mb=1000)

    def jobs(self, clips: int | None, gpus: int, batches: int | None) -> int:
        return min(self.model.jobs, self.model.concurrency)

    def callers(self, jobs: int, asks_per_clip: int) -> int:
        return max(1, self.model.concurrency // jobs)

    def _check(self, runs_here: bool, clips: Clips | None) -> None:
        from referee_lab.models.backends.openai.access import api_key, proxy_for, url_of

        address = url_of(self.model, "")
        api_key(self.model)
        if not runs_here or proxy_for(address):
            return
        parts = urlsplit(address)
        try:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            socket.create_connection((parts.hostname, port), timeout=10).close()
        except OSError as error:
            raise ModelUnavailableError(
                f"{parts._replace(query='').geturl()} cannot be reached ({error.strerror or error}). "
                "Start the server, or correct `url`.",
                public="its server cannot be reached.",
            ) from None

    def open(
        self, frames: FrameLimits, log: Path, account: Account
    ) -> AbstractAsyncContextManager[Connection]:
        from referee_lab.models.backends.openai.endpoint import open_endpoint

        return open_endpoint(self._named_model, account)
