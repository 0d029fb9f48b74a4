"""Gathers the calls of a model in this process into batches of clips."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from referee_lab.models.calls import Prompt, Reply, Sample
from referee_lab.models.cost import Account

_SECONDS_TO_JOIN = 0.005


class Request(NamedTuple):
    """The samples that are wanted of one prompt about one clip."""

    prompt: Prompt
    frames: Sequence[bytes]
    samples: Sequence[Sample]


@dataclass(eq=False)
class _Call:
    request: Request
    replies: list[Reply] | None = None


class Engine:
    """Answers up to `batch_size` clips at a time, with all the questions that wait about each."""

    def __init__(
        self, generate: Callable[[list[Request]], list[list[Reply]]], batch_size: int, account: Account
    ) -> None:
        self._generate, self._batch_size, self._account = generate, batch_size, account
        self._waiting: dict[tuple[bytes, ...], list[_Call]] = {}
        """The calls about each clip's frames, oldest first."""
        self._turn = asyncio.Lock()

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        self._account.charge(len(samples))
        call = _Call(Request(prompt, frames, samples))
        self._waiting.setdefault(tuple(frames), []).append(call)
        async with self._turn:
            while call.replies is None:
                await asyncio.sleep(_SECONDS_TO_JOIN)  # Lets the other callers join this batch.
                self._answer(self._next_batch())
        for pair in zip(samples, call.replies, strict=True):
            yield pair

    def _next_batch(self) -> list[list[_Call]]:
        """Take the oldest clip's calls, and those of other clips that are asked in the same way."""
        shapes = {
            frames: [(call.request.prompt.before, len(call.request.samples)) for call in calls]
            for frames, calls in self._waiting.items()
        }
        oldest = next(iter(shapes.values()))
        alike = [frames for frames, shape in shapes.items() if shape == oldest]
        return [self._waiting.pop(frames) for frames in alike[: self._batch_size]]

    def _answer(self, clips: Sequence[Sequence[_Call]]) -> None:
        # One question at a time over the same clips, so that the model encodes their frames only once.
        for calls in zip(*clips, strict=True):
            for call, replies in zip(calls, self._replies([call.request for call in calls]), strict=True):
                call.replies = replies

    def _replies(self, requests: list[Request]) -> list[list[Reply]]:
        try:
            return self._generate(requests)
        except (RuntimeError, ValueError) as error:
            if len(requests) > 1:  # One clip's fault, or a batch too large for memory.
                return [self._replies([request])[0] for request in requests]
            self._account.refund(len(requests[0].samples))
            failed = Reply(
                error=str(error)[:300], public_error=f"transformers failed ({type(error).__name__})"
            )
            return [[failed for _ in requests[0].samples]]
