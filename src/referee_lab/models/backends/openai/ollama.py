"""Ollama drops whole frames to fit its context, and reports no error. This finds out whether it did."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from referee_lab.config import OpenAIModel
from referee_lab.models.backends.openai.access import NoAnswerError, listing
from referee_lab.models.backends.openai.errors import LENGTH_ADVICE, Failure, FailureKind
from referee_lab.models.calls import Reply

_DEFAULT_CONTEXT = 4096
_NEARLY_FULL = range(3 * _DEFAULT_CONTEXT // 4, _DEFAULT_CONTEXT + 1)
_DROPPED = Failure(FailureKind.REJECTED, "Ollama cut the prompt to fit its context", advice=LENGTH_ADVICE)
_DOUBT = (
    "Some prompts nearly filled Ollama's default context of 4,096 tokens, so frames may have been dropped. "
    "Unless you had raised it, start Ollama with OLLAMA_CONTEXT_LENGTH=8192, and change the model's "
    "`revision` to ask again."
)


def entry_in(model: OpenAIModel, route: str) -> dict[str, Any]:
    """Return the model's entry in one of Ollama's own listings, or an empty one."""
    names = [str(model.name).lower(), f"{model.name}:latest".lower()]
    entries = listing(model, route, "models", above_v1=True)
    return next(
        (entry for entry in entries if str(entry.get("name", entry.get("model"))).lower() in names), {}
    )


def is_from_ollama(reply: Reply) -> bool:
    return "fp_ollama" in (reply.served_by or "")


def doubt_about(reply: Reply) -> str | None:
    """Return a warning for a reply whose frames may have been dropped, and were not counted."""
    unsure = is_from_ollama(reply) and not reply.frames_checked and (reply.prompt_tokens or 0) in _NEARLY_FULL
    return _DOUBT if unsure else None


class FrameCheck:
    """Finds out whether Ollama dropped frames: then a prompt is no longer than with one frame fewer."""

    def __init__(self, model: OpenAIModel) -> None:
        self._model, self._lock = model, asyncio.Lock()
        self._was_cut: dict[tuple[int, int], bool | None] = {}

    async def refuse_if_frames_dropped(
        self, reply: Reply, frames: int, tokens_with_one_fewer: Callable[[], Awaitable[int | None]]
    ) -> Reply:
        """Return the reply, marked as checked where that is sure, or a failure. Each length is tried once."""
        if not (tokens := reply.prompt_tokens):
            return reply
        async with self._lock:
            if (frames, tokens) not in self._was_cut:
                self._was_cut[frames, tokens] = await self._test(frames, tokens, tokens_with_one_fewer)
        if (was_cut := self._was_cut[frames, tokens]) is None:
            return reply
        return _DROPPED.as_reply() if was_cut else replace(reply, frames_checked=True)

    async def _test(
        self, frames: int, tokens: int, tokens_with_one_fewer: Callable[[], Awaitable[int | None]]
    ) -> bool | None:
        stated = await asyncio.to_thread(self._context_length)
        context = stated or _DEFAULT_CONTEXT
        if tokens == context:
            return True
        # What is left of a prompt that was cut fills over half of the context, or another frame would fit.
        if not context / 2 < tokens < context:
            return False
        if frames == 1:
            return False if stated else None
        fewer = await tokens_with_one_fewer()
        return None if fewer is None else fewer >= tokens

    def _context_length(self) -> int | None:
        with suppress(NoAnswerError):
            if isinstance(length := entry_in(self._model, "/api/ps").get("context_length"), int):
                return length
        return None
