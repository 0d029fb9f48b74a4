"""Deals the work out by leases, so that no two pages have one clip at a time."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL
from referee_lab.labelling.cards import Card, CardQuestion, Media, about, answer_keys
from referee_lab.labelling.work import Item, Work, WorkProgress
from referee_lab.questions.prompts import with_task
from referee_lab.storage.files import digest

# A clip goes back to the others when its holder's page falls silent, or is left open and unattended.
SILENT_SECONDS = 15
IDLE_SECONDS = 300
AWAY_SECONDS = 60
"""Second looks wait for another person only while that one has answered within this time."""
LAST_CALL_SECONDS = 15
"""After the last answer, the app stays open this long for someone to go back."""
_CLIPS_AHEAD = 2
_ANSWERED_ELSEWHERE = "You had answered that clip on another page, and that answer stands."


@dataclass(frozen=True)
class Visitor:
    """A person at one open page. One person may have several."""

    name: str
    page: str = ""


@dataclass(frozen=True)
class Turn:
    card: Card | None
    """None while the others hold all that is wanted, and when nothing is."""
    ahead: list[Media]
    """What will probably come next, for the page to load meanwhile."""
    notice: str = ""


@dataclass(frozen=True)
class Status:
    progress: WorkProgress
    closes_in: int | None
    """The seconds until the app ends by itself, once all is answered."""


@dataclass
class _Presence:
    heard: float
    acted: float


@dataclass
class _Lease:
    clip: str
    cards: list[Card]
    """The questions about the clip that are still to be answered."""


@dataclass
class _Dealt:
    item: Item
    earlier_answers: int
    """How often the person had answered the item when this card was dealt."""
    is_answered: bool


class WorkQueue:
    """It is called from one thread at a time, but any may look a clip up in `offered`."""

    def __init__(self, work: Work, clock: Callable[[], float] = time.monotonic) -> None:
        self.title = work.title
        self.offered: dict[str, Item] = {}
        """The clips whose frames and video may be fetched, by the key in their addresses."""
        self._work, self._clock = work, clock
        self._names = {name.casefold(): name for name in work.people()}
        self._present: dict[Visitor, _Presence] = {}
        self._leases: dict[Visitor, _Lease] = {}
        self._dealt: dict[tuple[str, str], _Dealt] = {}
        self._answers = Counter[tuple[str, str]]()
        self._closes_at: float | None = None

    def names(self) -> list[str]:
        return sorted(self._names.values(), key=str.casefold)

    def visitor(self, name: str, page: str = "") -> Visitor:
        """Identify a visitor, by the spelling in which the name was first given."""
        return Visitor(self._names.setdefault(name.casefold(), name), page)

    def turn(self, visitor: Visitor) -> Turn:
        """Deal the visitor's next card. It stays the same until it is answered, or its lease ends."""
        self._drop_the_absent()
        self._present[visitor] = _Presence(self._clock(), self._clock())
        held = {lease.clip for lease in self._leases.values()}
        wanted = self._wanted(visitor.name, len(held) + 1 + _CLIPS_AHEAD)
        free = [items for items in wanted if items[0].clip.id not in held]
        if not wanted:
            self._leases.pop(visitor, None)
        if visitor not in self._leases:
            if not free:
                return Turn(None, [])
            self._leases[visitor] = self._lease(free.pop(0), visitor.name)
        return Turn(self._leases[visitor].cards[0], [self._media(items[0]) for items in free[:_CLIPS_AHEAD]])

    def answer(self, visitor: Visitor, card: str, answer: str) -> Turn:
        """Record an answer, and deal the next card. Another answer to the same card is a correction.

        People answer only what they were dealt: a clip of their own choice would be no random draw.
        """
        dealt = self._dealt.get((visitor.name, card))
        if dealt is None or answer not in (*dealt.item.question.answers, CANNOT_TELL):
            raise UserError("That is no answer to a clip that you were shown. Reload the page.")
        key = visitor.name, dealt.item.id
        is_stale = not dealt.is_answered and self._answers[key] > dealt.earlier_answers
        if not is_stale:
            self._work.record(dealt.item, answer, visitor.name, correction=dealt.is_answered)
            self._answers[key] += 1
            dealt.is_answered, self._closes_at = True, None
        if lease := self._leases.get(visitor):
            lease.cards = [other for other in lease.cards if other.id != card]
            if not lease.cards:
                del self._leases[visitor]
        if not (turn := self.turn(visitor)).card:
            self._closes_in(self._work.progress())  # The last call starts even if the page is closed at once.
        return replace(turn, notice=_ANSWERED_ELSEWHERE if is_stale else "")

    def answered_by(self, visitor: Visitor) -> list[Card]:
        given = self._work.answered_by(visitor.name)
        return [self._card(item, visitor.name, answer) for item, answer in given]

    def status(self, visitor: Visitor, is_reviewing: bool = False) -> Status:
        """Say how far the work has come. Each page asks once a second, which shows that it is still there."""
        if presence := self._present.get(visitor):
            presence.heard = self._clock()
        if is_reviewing:
            self._closes_at = None
        progress = self._work.progress()
        return Status(progress, self._closes_in(progress))

    def is_over(self) -> bool:
        """Return whether the last call has passed. Work that was done at the start stays open to correct."""
        return self._closes_at is not None and self._clock() >= self._closes_at

    def leave(self, visitor: Visitor) -> list[str]:
        """Give the visitor's clip back, and return the other people who are still answering."""
        self._present.pop(visitor, None)
        self._drop_the_absent()
        return sorted({other.name for other in self._present} - {visitor.name})

    def _closes_in(self, progress: WorkProgress) -> int | None:
        if progress.remaining or not self._answers:
            self._closes_at = None
            return None
        if self._closes_at is None:
            self._closes_at = self._clock() + LAST_CALL_SECONDS
        return max(0, math.ceil(self._closes_at - self._clock()))

    def _drop_the_absent(self) -> None:
        now = self._clock()
        self._present = {
            visitor: presence
            for visitor, presence in self._present.items()
            if now - presence.heard < SILENT_SECONDS and now - presence.acted < IDLE_SECONDS
        }
        self._leases = {visitor: lease for visitor, lease in self._leases.items() if visitor in self._present}

    def _wanted(self, person: str, count: int) -> list[list[Item]]:
        """List the first clips that are wanted. A second look goes to another person, if one can take it."""
        now = self._clock()
        others = {other.name for other, seen in self._present.items() if now - seen.acted < AWAY_SECONDS}
        others.discard(person)
        wanted = list(itertools.islice(self._work.wanted(person, bool(others)), count))
        if others and not wanted and not any(next(self._work.wanted(other, True), None) for other in others):
            return list(itertools.islice(self._work.wanted(person, False), count))
        return wanted

    def _lease(self, items: list[Item], person: str) -> _Lease:
        cards = [self._card(item, person) for item in items]
        if len(cards) > 1:
            cards = [replace(card, step=f"Question {n} of {len(cards)}") for n, card in enumerate(cards, 1)]
        return _Lease(items[0].clip.id, cards)

    def _card(self, item: Item, person: str, given: str | None = None) -> Card:
        card = f"{item.id}:{len(self._dealt) if given is None else 'earlier'}"
        self._dealt[person, card] = _Dealt(item, self._answers[person, item.id], given is not None)
        question = item.question
        text, guidance = (with_task(words, item.clip.task) for words in (question.text, question.guidance))
        asked = CardQuestion(text, guidance, question.answers, answer_keys(question.answers))
        return Card(card, item.id, about(item.clip), self._media(item), asked, given=given)

    def _media(self, item: Item) -> Media:
        key = digest(item.clip.id, item.clip.sha256)[:16]
        self.offered[key] = item
        frames = [f"clips/{key}/frames/{number}" for number in range(len(item.clip.sha256))]
        return Media(frames, f"clips/{key}/video")
