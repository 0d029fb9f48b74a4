"""Asking one model about many clips: from the cache, or else a backend opened on the first miss."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

from referee_lab.models.backends import Backend
from referee_lab.models.backends.openai.errors import doubt_about
from referee_lab.models.cache import Origin, ReplyCache, request_key, sample
from referee_lab.models.calls import Connection, ModelUnavailableError, Prompt, Reply, Sample, TurnedAwayError
from referee_lab.models.cost import Account, CostLimitError, Meter
from referee_lab.models.gpus import hardware

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Ask:
    prompt: Prompt
    frame_hashes: Sequence[str]
    load_frames: Callable[[], Sequence[bytes]]
    draws: Sequence[tuple[float, int]]
    """The temperature and number of each repeat."""


class Client:
    """Use it in a `with` block. Weights that were loaded stay so until the block ends."""

    def __init__(
        self, backend: Backend, keyframes: int, server_log: Path, meter: Meter | None = None
    ) -> None:
        if not backend.is_resolved():
            backend.check_ready()  # A missing GPU is a better reason than a Hub error.
        self._backend, self._keyframes, self._server_log = backend, keyframes, server_log
        self._account = Account(meter, backend.name, backend.model.cost or 0.0)
        self.identity = backend.identity()
        self.cache = ReplyCache(backend.cache, self.identity)
        self.calls = 0
        self.unavailable: str | None = None
        """Why the model stopped being asked. From then on every miss is a failed call."""
        self.turned_away = False
        self._connection: Connection | None = None
        self._warnings: set[str] = set()
        self._runner, self._stack, self._opening = asyncio.Runner(), AsyncExitStack(), asyncio.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._stack.aclose())

    def missing(self, asks: Iterable[Ask]) -> int:
        """How many calls `ask_all` would make. This makes none, and needs no server."""
        return sum(reply is None for ask in asks for reply in self._look_up(ask)[1].values())

    def ask_all(
        self,
        asks: Iterable[Ask],
        deliver: Callable[[list[Reply]], None],
        jobs: int = 1,
        while_loaded: Callable[[], Iterable[Ask]] = tuple,
    ) -> None:
        """Deliver each ask's replies, in order. `jobs` share the model's concurrency.

        `while_loaded` only fills the cache, and only if weights had to be loaded for `asks`.
        """
        self._runner.run(self._work_through(asks, deliver, jobs))
        if self._connection and self._backend.loads_weights and not self.unavailable:
            with suppress(CostLimitError):  # Whoever needs those replies will meet the limit.
                self._runner.run(self._work_through(while_loaded(), lambda _: None, jobs))

    async def _work_through(
        self, asks: Iterable[Ask], deliver: Callable[[list[Reply]], None], jobs: int
    ) -> None:
        numbered, early, delivered = enumerate(asks), {}, 0
        limit: CostLimitError | None = None

        async def worker() -> None:
            nonlocal delivered, limit
            for number, ask in numbered:
                try:
                    early[number] = await self._answer(ask)
                except CostLimitError as error:
                    limit = error  # Not raised yet: the other workers' calls are paid for, and must land.
                while delivered in early:
                    deliver(early.pop(delivered))
                    delivered += 1
                if limit:
                    return

        tasks = [asyncio.create_task(worker()) for _ in range(self._backend.callers(jobs))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        if limit:
            raise limit

    def _look_up(self, ask: Ask) -> tuple[str, dict[Sample, Reply | None]]:
        request = request_key(ask.prompt, ask.frame_hashes)
        samples = (sample(request, temperature, repeat) for temperature, repeat in ask.draws)
        return request, {wanted: self.cache.get(request, wanted) for wanted in samples}

    async def _answer(self, ask: Ask) -> list[Reply]:
        request, replies = self._look_up(ask)
        if missing := [wanted for wanted, reply in replies.items() if reply is None]:
            try:
                connection = await self._open(ask)
                async for wanted, reply in connection.ask(ask.prompt, ask.load_frames(), missing):
                    replies[wanted] = self.cache.keep(request, wanted, reply)
                    self.calls += 1
                    self._warn_once(doubt_about(reply))
            except ModelUnavailableError as error:
                self.unavailable = self.unavailable or str(error)
                self.turned_away |= isinstance(error, TurnedAwayError)
        drawn = (replies[sample(request, *draw)] for draw in ask.draws)
        return [reply or Reply(error=f"not asked: {self.unavailable}") for reply in drawn]

    def _warn_once(self, doubt: str | None) -> None:
        if doubt and doubt not in self._warnings:
            self._warnings.add(doubt)
            log.warning("%s: %s", self._backend.name, doubt)

    async def _open(self, first: Ask) -> Connection:
        async with self._opening:
            if self.unavailable:
                raise ModelUnavailableError(self.unavailable)
            if self._connection is None:
                self.cache.require_writable()
                self._backend.check_ready()
                self._backend.check_fits(first.load_frames())
                opening = self._backend.open(self._keyframes, self._server_log, self._account)
                self._connection = await self._stack.enter_async_context(opening)
                if self._backend.loads_weights:
                    self.cache.add_origin(_origin())
            return self._connection


def _origin() -> Origin:
    packages = {}
    for package in ("torch", "transformers", "vllm"):
        with suppress(metadata.PackageNotFoundError):
            packages[package] = metadata.version(package)
    return {"hardware": hardware(), "packages": packages}
