"""Asking one model about many clips: from the cache, or else a backend opened on the first miss."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from referee_lab.config import Model, OpenAIModel, TransformersModel
from referee_lab.files import Row
from referee_lab.models.cache import ReplyCache, request_key, sample
from referee_lab.models.calls import Backend, ModelUnavailableError, Prompt, Reply
from referee_lab.models.identity import identity

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Ask:
    prompt: Prompt
    frame_hashes: Sequence[str]
    load_frames: Callable[[], Sequence[bytes]]
    draws: Sequence[tuple[float, int]]
    """The temperature and number of each repeat."""


class Client:
    def __init__(self, name: str, model: Model, cache: Path, keyframes: int, server_log: Path) -> None:
        self._name, self._model, self._cache_folder = name, model, cache
        self._keyframes, self._server_log = keyframes, server_log
        self.identity = identity(name, model, cache)
        self.cache = ReplyCache(cache, self.identity)
        self.calls = 0
        self.unavailable: str | None = None
        """Why the model stopped being asked. From then on every miss is a failed call."""
        self._backend: Backend | None = None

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

        async def run() -> None:
            self._opening = asyncio.Lock()
            async with AsyncExitStack() as self._stack:
                await self._work_through(iter(asks), deliver, jobs)
                if self._backend and not self.unavailable and not isinstance(self._model, OpenAIModel):
                    await self._work_through(iter(while_loaded()), lambda _: None, jobs)

        asyncio.run(run())

    async def _work_through(
        self, asks: Iterator[Ask], deliver: Callable[[list[Reply]], None], jobs: int
    ) -> None:
        numbered, early, delivered = enumerate(asks), {}, 0

        async def worker() -> None:
            nonlocal delivered
            for number, ask in numbered:
                early[number] = await self._answer(ask)
                while delivered in early:
                    deliver(early.pop(delivered))
                    delivered += 1

        model = self._model
        workers = (
            model.batch_size if isinstance(model, TransformersModel) else max(1, model.concurrency // jobs)
        )
        tasks = [asyncio.create_task(worker()) for _ in range(workers)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _answer(self, ask: Ask) -> list[Reply]:
        request = request_key(ask.prompt, ask.frame_hashes)
        samples = [sample(request, temperature, repeat) for temperature, repeat in ask.draws]
        replies = {wanted: self.cache.get(request, wanted) for wanted in samples}
        if missing := [wanted for wanted, reply in replies.items() if reply is None]:
            try:
                backend = await self._open()
                async for wanted, reply in backend.ask(ask.prompt, ask.load_frames(), missing):
                    replies[wanted] = self.cache.keep(request, wanted, reply)
                    self.calls += 1
            except ModelUnavailableError as error:
                self.unavailable = self.unavailable or str(error)
        return [replies[wanted] or Reply(error=f"not asked: {self.unavailable}") for wanted in samples]

    async def _open(self) -> Backend:
        async with self._opening:
            if self.unavailable:
                raise ModelUnavailableError(self.unavailable)
            if self._backend is None:
                from referee_lab.models.readiness import check_ready

                check_ready(self._model, self._cache_folder)
                self._backend = await self._stack.enter_async_context(self._starter())
                if not isinstance(self._model, OpenAIModel):
                    self.cache.add_origin(_origin())
            return self._backend

    def _starter(self) -> AbstractAsyncContextManager[Backend]:
        # Imported late: torch takes seconds, and a cached run needs none of the three.
        if isinstance(self._model, OpenAIModel):
            from referee_lab.models.endpoint import open_endpoint

            return open_endpoint(self._model.model_copy(update={"name": self.identity["name"]}))
        if isinstance(self._model, TransformersModel):
            from referee_lab.models.local import load_local

            log.info("Loading %s.", self.identity["weights"])
            return load_local(self._model, self.identity)
        from referee_lab.models.vllm_server import serve_vllm

        return serve_vllm(self._name, self._model, self.identity, self._keyframes, self._server_log)


def _origin() -> Row:
    from referee_lab.models.gpus import hardware

    packages = {}
    for package in ("torch", "transformers", "vllm"):
        with suppress(metadata.PackageNotFoundError):
            packages[package] = metadata.version(package)
    return {"hardware": hardware(), "packages": packages}
