"""Keeping to a server's rate limit. The limit is the key's, so every caller waits and slows down."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from referee_lab.models.backends.openai.errors import MAX_RETRY_AFTER, Failure
from referee_lab.models.calls import ModelUnavailableError

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_NOTICES = 15


def backoff(attempt: int) -> float:
    """Return the seconds to wait before another try. They double from half a second up to 30."""
    return min(30.0, 0.5 * 2.0 ** min(attempt, 10))


class Pacer:
    """Paces calls by additive increase and multiplicative decrease, as TCP does."""

    def __init__(self, name: str, max_wait: float) -> None:
        self._name, self._max_wait = name, max_wait
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self._in_flight, self._allowed = 0, math.inf
        self._quiet_until, self._next_notice = 0.0, 0.0
        self._pauses, self._limited_since = 0, 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until a call may be made, and count it as in flight."""
        async with self._queue:  # First come, first served.
            while (pause := self._quiet_until - time.monotonic()) > 0 or self._in_flight + 1 > self._allowed:
                self._freed.clear()
                await (asyncio.sleep(pause) if pause > 0 else self._freed.wait())
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._freed.set()

    def answered(self) -> None:
        """Allow one more call in flight for each full round that is answered."""
        self._pauses = 0
        self._allowed += 1 / self._allowed

    def limited(self, failure: Failure) -> None:
        """Pause every caller and halve the calls in flight, or give up once the wait is too long."""
        now, asked = time.monotonic(), failure.wait or 0
        if asked > max(MAX_RETRY_AFTER, self._max_wait):
            raise ModelUnavailableError(
                f"its server asks for a wait of {asked:,.0f} s ({failure}). Run the same command after that.",
                public=f"its server asks for a wait of {asked:,.0f} s.",
            )
        if now < self._quiet_until:  # This call was in flight when the pause began.
            self._quiet_until = max(self._quiet_until, now + asked)
            return
        if not self._pauses:
            self._limited_since = now
        if (left := self._limited_since + self._max_wait - now) <= 0:
            raise ModelUnavailableError(
                f"its server turned every call away for {self._max_wait:g} s ({failure}). "
                "Run the same command later, or raise `max_wait`.",
                public=f"its server turned every call away for {self._max_wait:g} s.",
            )
        wait = max(asked, min(backoff(self._pauses), left))
        self._quiet_until, self._pauses = now + wait, self._pauses + 1
        self._allowed = max(1.0, min(self._allowed, self._in_flight + 1) / 2)
        if now + wait >= self._next_notice:
            self._next_notice = now + _SECONDS_BETWEEN_NOTICES
            log.warning(
                "%s is rate-limited (%.120s). Waiting %.3g s and slowing down. It stops after %g s with no "
                "reply (max_wait).",
                *(self._name, failure, wait, self._max_wait),
            )
