"""Asking one model about many clips: from the cache, or else a backend opened on the first miss."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

from referee_lab.config import Clips
from referee_lab.errors import UserError
from referee_lab.models.backends.base import Backend, FrameLimits
from referee_lab.models.backends.openai.ollama import doubt_about
from referee_lab.models.cache import Origin, ReplyCache, request_key, sample
from referee_lab.models.calls import Connection, ModelUnavailableError, Prompt, Reply, Sample, TurnedAwayError
from referee_lab.models.cost import Account, CostLimitError, Meter
from referee_lab.models.gpus import hardware

log = logging.getLogger(__name__)
MOST_ALIKE = 20
"""The model is asked no more once so many clips in a row have failed in the same way."""
_MOST_LOGGED = 20


@dataclass(frozen=True, slots=True)
class Ask:
    """All the samples that are wanted of one prompt about one clip."""

    prompt: Prompt
    frame_hashes: Sequence[str]
    load_frames: Callable[[], Sequence[bytes]]
    draws: Sequence[tuple[float, int]]
    """The temperature and number of each repeat."""
    series: int = 0
    """Which question it belongs to, where several take turns. Failures in a row are counted for each."""


class Client:
    """Asks one model, in a `with` block. Weights that were loaded stay so until the block ends."""

    def __init__(
        self,
        backend: Backend,
        keyframes: int,
        server_log: Path,
        meter: Meter | None = None,
        max_side: int = Clips.model_fields["max_side"].default,
    ) -> None:
        if not backend.is_resolved():
            backend.check_ready()  # A missing GPU is a better reason than a Hub error.
        self._backend, self._server_log = backend, server_log
        self._frame_limits = FrameLimits(keyframes, max_side)
        self._account = Account(meter, backend.name, backend.model.cost or 0.0)
        self.name, self.loads_weights = backend.name, backend.loads_weights
        self.identity = backend.identity()
        self.cache = ReplyCache(backend.cache, self.identity)
        self.calls = 0
        self.stopped_by: ModelUnavailableError | None = None
        """Why the model stopped being asked. From then on every miss is a failed call."""
        self._connection: Connection | None = None
        self._logged: set[str] = set()
        self._streaks: dict[int, tuple[str | None, int]] = {}
        """For each series, its latest failure and how many clips in a row it has hit."""
        self._runner, self._stack, self._opening = asyncio.Runner(), AsyncExitStack(), asyncio.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._stack.aclose())

    @property
    def unavailable(self) -> str | None:
        """`stopped_by` in full, for the console."""
        return str(self.stopped_by) if self.stopped_by else None

    @property
    def turned_away(self) -> bool:
        """Whether the model stopped being asked because its server refuses us."""
        return isinstance(self.stopped_by, TurnedAwayError)

    @property
    def holds_weights(self) -> bool:
        """Whether weights are loaded, or being loaded, so that a further call costs no start-up."""
        is_open = self._connection is not None or self._opening.locked()
        return is_open and self.loads_weights and not self.stopped_by

    @property
    def is_capped(self) -> bool:
        """Whether `max_cost` may stop this model's calls."""
        meter = self._account.meter
        return bool(meter and meter.max_cost is not None and self._account.price)

    def ask_all(
        self,
        asks: Iterable[Ask],
        deliver: Callable[[list[Reply]], object],
        jobs: int = 1,
        asks_per_clip: int = 1,
    ) -> None:
        """Deliver each ask's replies, in order.

        Args:
            jobs: How many jobs share the model's concurrency.
            asks_per_clip: The most asks in a row that are about the same frames.
        """
        self._runner.run(self._work_through(asks, deliver, self._backend.callers(jobs, asks_per_clip)))

    async def _work_through(
        self, asks: Iterable[Ask], deliver: Callable[[list[Reply]], object], callers: int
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

        tasks = [asyncio.create_task(worker()) for _ in range(callers)]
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
            except ModelUnavailableError as error:
                self.stopped_by = self.stopped_by or error
        self._review([reply for reply in replies.values() if reply], ask.series)
        return [replies[sample(request, *draw)] or self._not_asked() for draw in ask.draws]

    def _not_asked(self) -> Reply:
        assert self.stopped_by
        return Reply(
            error=f"not asked: {self.stopped_by}", public_error=f"not asked: {self.stopped_by.public}"
        )

    def _review(self, replies: Sequence[Reply], series: int) -> None:
        """Log what one clip's replies call for, and stop the model after `MOST_ALIKE` failures in a row."""
        for reply in replies:
            self._log_once(logging.WARNING, doubt_about(reply))
            self._log_once(logging.INFO, reply.error and f"a call failed: {reply.error}")
        # A filter turns down clips, not settings, and a cached reply is a success as good as a new one.
        if not replies or any(reply.error is None or reply.refused for reply in replies):
            self._streaks.pop(series, None)
            return
        failed = replies[0]
        latest, count = self._streaks.get(series, (None, 0))
        count = count + 1 if failed.public_error == latest else 1
        self._streaks[series] = failed.public_error, count
        if count >= MOST_ALIKE and not self.stopped_by:
            lead = f"its calls failed for {MOST_ALIKE} clips in a row"
            self.stopped_by = ModelUnavailableError(
                f"{lead}: {str(failed.error).rstrip('.')}.", f"{lead}: {failed.public_error}"
            )

    def _log_once(self, level: int, message: str | None) -> None:
        has_room = level > logging.INFO or len(self._logged) < _MOST_LOGGED
        if message and message not in self._logged and has_room:
            self._logged.add(message)
            log.log(level, "%s: %s", self._backend.name, message)

    async def _open(self, first: Ask) -> Connection:
        async with self._opening:
            if self.stopped_by:
                raise self.stopped_by.with_traceback(None)
            if self._connection is None:
                self._require_price()
                self.cache.require_writable()
                self._backend.check_ready()
                self._backend.check_fits(first.load_frames())
                opening = self._backend.open(self._frame_limits, self._server_log, self._account)
                self._connection = await self._stack.enter_async_context(opening)
                if self.loads_weights:
                    self.cache.add_origin(_origin())
            return self._connection

    def _require_price(self) -> None:
        meter = self._account.meter
        if meter and meter.max_cost is not None and self._backend.model.cost is None:
            raise UserError(
                f'max_cost cannot count the calls of "{self._backend.name}", which has no `cost`. '
                "Give it the price of one call, which may be 0."
            )


def _origin() -> Origin:
    packages = {}
    for package in ("torch", "transformers", "vllm"):
        with suppress(metadata.PackageNotFoundError):
            packages[package] = metadata.version(package)
    return {"hardware": hardware(), "packages": packages}
