"""Deals the work out by leases, so that no two pages have one clip at a time."""

import itertools
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL
from referee_lab.labelling.attendance import AWAY_SECONDS, Attendance, Visitor
from referee_lab.labelling.cards import Card, CardQuestion, Media, about
from referee_lab.labelling.work import Correction, Item, Work, WorkProgress
from referee_lab.storage.files import digest

_CLIPS_AHEAD = 2
_ANSWERED_ELSEWHERE = "You had answered that clip on another page, and that answer stands."


@dataclass(frozen=True)
class Turn:
    """What a page is dealt."""

    card: Card | None
    """None while the others hold all that is wanted, and when nothing is."""
    ahead: list[Media]
    """What will probably come next, for the page to load meanwhile."""
    notice: str = ""


@dataclass(frozen=True)
class Status:
    """What a page is told once a second."""

    progress: WorkProgress
    closes_in: int | None
    """The seconds until the app ends by itself, once all is answered."""
    waits_for: list[str]
    """The others who are going over their answers."""
    corrections: dict[str, Correction]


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
    answer: str | None


class WorkQueue:
    """Deals cards to the pages, and takes their answers.

    It is called from one thread at a time, but any may look a clip up in `offered`.
    """

    def __init__(self, work: Work, clock: Callable[[], float] = time.monotonic) -> None:
        self.title = work.title
        self.offered: dict[str, Item] = {}
        """The clips whose frames and video may be fetched, by the key in their addresses."""
        self._work, self.attendance = work, Attendance(clock)
        self._names = {name.casefold(): name for name in work.people()}
        self._leases: dict[Visitor, _Lease] = {}
        self._dealt: dict[tuple[str, str], _Dealt] = {}
        self._answers = Counter[tuple[str, str]]()

    def names(self) -> list[str]:
        return sorted(self._names.values(), key=str.casefold)

    def visitor(self, name: str, page: str = "") -> Visitor:
        """Identify a visitor, by the spelling in which the name was first given."""
        return Visitor(self._names.setdefault(name.casefold(), name), page)

    def turn(self, visitor: Visitor) -> Turn:
        """Deal the visitor's next card. It stays the same until it is answered, or its lease ends."""
        self.attendance.act(visitor)
        active = self.attendance.active()
        self._leases = {holder: lease for holder, lease in self._leases.items() if holder in active}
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

    def answer(self, visitor: Visitor, card: str, answer: str, is_revisit: bool = False) -> Turn:
        """Record an answer, and deal the next card.

        Another answer to the same card is a correction. So is the same one, if the person went back to give
        it. Otherwise that is a message which was sent twice.
        People answer only what they were dealt: a clip of their own choice would be no random draw.
        """
        dealt = self._dealt.get((visitor.name, card))
        if dealt is None or answer not in (*dealt.item.question.answers, CANNOT_TELL):
            raise UserError("That is no answer to a clip that you were shown. Reload the page.")
        key = visitor.name, dealt.item.id
        is_stale = dealt.answer is None and self._answers[key] > dealt.earlier_answers
        if not is_stale and (is_revisit or answer != dealt.answer):
            self._work.record(dealt.item, answer, visitor.name, correction=dealt.answer is not None)
            self._answers[key] += 1
            dealt.answer = answer
            self.attendance.answer(visitor)
        if lease := self._leases.get(visitor):
            lease.cards = [other for other in lease.cards if other.id != card]
            if not lease.cards:
                del self._leases[visitor]
        return replace(self.turn(visitor), notice=_ANSWERED_ELSEWHERE if is_stale else "")

    def answered_by(self, visitor: Visitor) -> list[Card]:
        """Deal the visitor's earlier answers as cards, which can be corrected."""
        given = self._work.answered_by(visitor.name)
        return [self._card(item, visitor.name, answer) for item, answer in given]

    def status(self, visitor: Visitor, is_reviewing: bool = False) -> Status:
        """Say how far the work has come. Each page asks once a second, which shows that it is still there."""
        self.attendance.hear(visitor, is_reviewing)
        progress, corrections = self._work.progress(), self._work.corrections(visitor.name)
        closes_in = self.attendance.last_call(is_done=not progress.remaining)
        return Status(progress, closes_in, self.attendance.reviewers(but=visitor), corrections)

    def is_over(self) -> bool:
        """Tell whether the app should end."""
        return self.attendance.is_over(lambda: not self._work.progress().remaining)

    def _wanted(self, person: str, count: int) -> list[list[Item]]:
        """List the first clips that are wanted. A second look goes to another person, if one can take it."""
        others = {other.name for other in self.attendance.active(AWAY_SECONDS)} - {person}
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
        self._dealt[person, card] = _Dealt(item, self._answers[person, item.id], given)
        asked = CardQuestion.of(item.question, item.clip.task)
        return Card(card, item.id, about(item.clip), self._media(item), asked, given=given)

    def _media(self, item: Item) -> Media:
        key = digest(item.clip.id, item.clip.sha256)[:16]
        self.offered[key] = item
        frames = [f"clips/{key}/frames/{number}" for number in range(len(item.clip.sha256))]
        return Media(frames, f"clips/{key}/video")
