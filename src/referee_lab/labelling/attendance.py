"""Keeps track of who is at the app, and decides when it ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass

# A clip goes back to the others when its holder's page falls silent, or is left open and unattended.
SILENT_SECONDS = 15
IDLE_SECONDS = 300
AWAY_SECONDS = 60
"""Second looks wait for another person only while that one has answered within this time."""
LAST_CALL_SECONDS = 15
"""After the last answer, the app stays open this long for someone to go back."""
RELOAD_SECONDS = 3
"""A page that says it is closing may only be loading again."""


@dataclass(frozen=True)
class Visitor:
    """A person at one open page. One person may have several."""

    name: str
    page: str = ""


@dataclass
class _Presence:
    heard: float
    acted: float
    is_reviewing: bool = False
    """Whether the page shows earlier answers, or has unsure clips to offer."""
    has_finished: bool = False


class Attendance:
    """The open pages, each of which reports once a second."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._pages: dict[Visitor, _Presence] = {}
        self._stopped: set[Visitor] = set()
        self._may_close = False
        """Work that was done at the start stays open to correct, until someone answers or finishes."""
        self._closes_at: float | None = None

    def hear(self, visitor: Visitor, is_reviewing: bool) -> None:
        """Note that a page is still open."""
        if visitor not in self._stopped:
            presence = self._presence(visitor)
            presence.heard, presence.is_reviewing = self._clock(), is_reviewing

    def act(self, visitor: Visitor) -> None:
        """Note that a person has asked for a clip. Whoever had that page under another name is gone."""
        for other in [
            other for other in self._pages if other.page == visitor.page != "" and other != visitor
        ]:
            del self._pages[other]
        self._stopped.discard(visitor)
        presence = self._presence(visitor)
        presence.heard = presence.acted = self._clock()

    def answer(self, visitor: Visitor) -> None:
        """Note an answer, after which the last call starts afresh."""
        self._may_close, self._closes_at = True, None
        self._presence(visitor).has_finished = False

    def close_page(self, visitor: Visitor) -> None:
        if presence := self._pages.get(visitor):
            presence.heard = min(presence.heard, self._clock() - SILENT_SECONDS + RELOAD_SECONDS)

    def stop(self, visitor: Visitor) -> list[str]:
        """Let a person go, and return those who are still at work. The app ends when they have gone too."""
        self._pages.pop(visitor, None)
        self._stopped.add(visitor)
        return sorted(self._at_work() - {visitor.name})

    def finish(self, visitor: Visitor) -> list[str]:
        """Note that a person needs no last call, and return those who are going over their answers."""
        self._presence(visitor).has_finished = self._may_close = True
        return self.reviewers(but=visitor)

    def _presence(self, visitor: Visitor) -> _Presence:
        return self._pages.setdefault(visitor, _Presence(self._clock(), self._clock()))

    def _open_pages(self) -> dict[Visitor, _Presence]:
        now = self._clock()
        return {visitor: page for visitor, page in self._pages.items() if now - page.heard < SILENT_SECONDS}

    def active(self, within: float = IDLE_SECONDS) -> set[Visitor]:
        """Return the open pages that have asked for a clip within so many seconds."""
        now = self._clock()
        return {visitor for visitor, page in self._open_pages().items() if now - page.acted < within}

    def reviewers(self, but: Visitor | None = None) -> list[str]:
        """Name those who are going over their answers, or have yet to say that they will not."""
        pages = self._open_pages().items()
        return sorted(
            {v.name for v, page in pages if page.is_reviewing and not page.has_finished and v != but}
        )

    def _at_work(self) -> set[str]:
        return {visitor.name for visitor in self.active()} | set(self.reviewers())

    def last_call(self, is_done: bool) -> int | None:
        """Return the seconds until the app ends by itself. It waits while anyone is reviewing."""
        if not (is_done and self._may_close) or self.reviewers():
            self._closes_at = None
            return None
        if self._closes_at is None:
            self._closes_at = self._clock() + LAST_CALL_SECONDS
        return max(0, math.ceil(self._closes_at - self._clock()))

    def is_over(self, is_done: Callable[[], bool]) -> bool:
        """Tell whether the last call has passed, or someone has stopped and nobody is left."""
        if self._stopped and not self._at_work():
            return True
        return self._may_close and self.last_call(is_done()) == 0
