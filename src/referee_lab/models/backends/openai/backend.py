"""`backend: openai`: a server that someone else runs."""

import socket
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from referee_lab.config import Clips, OpenAIModel
from referee_lab.errors import UserError
from referee_lab.models.backends.base import Backend, Resources
from referee_lab.models.calls import Connection, Identity
from referee_lab.models.cost import Account

_OPT_IN = {"between_frames", "send_temperature"}


@dataclass(frozen=True)
class OpenAIBackend(Backend):
    model: OpenAIModel

    @property
    def known_as(self) -> str:
        return self.model.name or self.name

    @property
    def address(self) -> str:
        return self.model.url

    def settings(self) -> Identity:
        # Left out while at their defaults, so that replies from before these settings existed are found.
        unset = _OPT_IN - self.model.model_dump(exclude_defaults=True).keys()
        stated = {key: value for key, value in super().settings().items() if key not in unset}
        return stated | {"name": self.known_as}

    def resources(self, gpus: int) -> Resources:
        return Resources(threads=1, gpu=0, mem_mb=1000)

    def jobs(self, clips: int | None, gpus: int, batches: int | None) -> int:
        return min(self.model.jobs, self.model.concurrency)

    def callers(self, jobs: int) -> int:
        return max(1, self.model.concurrency // jobs)

    def _check(self, runs_here: bool, clips: Clips | None) -> None:
        from referee_lab.models.backends.openai.endpoint import api_key, proxy_for

        api_key(self.model)
        if not runs_here or proxy_for(self.address):
            return
        parts = urlsplit(self.address)
        try:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            socket.create_connection((parts.hostname, port), timeout=10).close()
        except OSError as error:
            raise UserError(
                f"{parts._replace(query='').geturl()} cannot be reached ({error.strerror or error}). "
                "Start the server, or correct `url`."
            ) from None

    def open(self, keyframes: int, log: Path, account: Account) -> AbstractAsyncContextManager[Connection]:
        from referee_lab.models.backends.openai.endpoint import open_endpoint

        return open_endpoint(self.model.model_copy(update={"name": self.known_as}), account)
