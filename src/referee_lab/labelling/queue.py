"""Deals the work out to people, so that no two of them have one clip at a time."""

import itertools
import time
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
_AHEAD = 2


@dataclass(frozen=True)
class Turn:
    card: Card | None
    """None while the others hold all that is wanted, and when nothing is."""
    ahead: list[Media]
    """What will probably come next, for the page to load meanwhile."""


@dataclass
class _Hand:
    items: list[Item]
    size: int
    dealt: float
    heard: float


def _clip_key(item: Item) -> str:
    return digest(item.clip.id, item.clip.sha256)[:16]


class WorkQueue:
    """It is called from one thread at a time, but any may look a clip up in `offered`."""

    def __init__(self, work: Work, clock: Callable[[], float] = time.monotonic) -> None:
        self.title = work.title
        self.offered: dict[str, Item] = {}
        """The clips whose frames and video may be fetched, by the key in their addresses."""
        self.finished = False
        """Whether the last wanted answer has come in. Work that was done already stays open to correct."""
        self._work, self._clock = work, clock
        self._hands: dict[str, _Hand] = {}
        self._answerable: dict[tuple[str, str], Item] = {}
        self._has_dealt = False

    def _media(self, item: Item) -> Media:
        self.offered[key := _clip_key(item)] = item
        frames = [f"clips/{key}/frames/{number}" for number in range(len(item.clip.sha256))]
        return Media(frames, f"clips/{key}/video")

    def _card(self, item: Item, person: str) -> Card:
        self._answerable[person, item.id] = item
        question = item.question
        text, guidance = (with_task(words, item.clip.task) for words in (question.text, question.guidance))
        asked = CardQuestion(text, guidance, question.answers, answer_keys(question.answers))
        return Card(item.id, about(item.clip), self._media(item), asked)

    def turn(self, person: str) -> Turn:
        now = self._clock()
        self._hands = {
            holder: hand
            for holder, hand in self._hands.items()
            if hand.items and now - hand.heard < SILENT_SECONDS and now - hand.dealt < IDLE_SECONDS
        }
        held = {hand.items[0].clip.id for hand in self._hands.values()}
        wanted = list(itertools.islice(self._work.wanted(person), len(held) + 1 + _AHEAD))
        if not wanted:
            self.finished = self._has_dealt
            return Turn(None, [])
        free = [items for items in wanted if items[0].clip.id not in held]
        if person not in self._hands:
            if not free:
                return Turn(None, [])
            items = free.pop(0)
            self._hands[person], self._has_dealt = _Hand(items, len(items), now, now), True
        hand = self._hands[person]
        card = self._card(hand.items[0], person)
        if hand.size > 1:
            card = replace(card, step=f"Question {hand.size - len(hand.items) + 1} of {hand.size}")
        return Turn(card, [self._media(items[0]) for items in free[:_AHEAD]])

    def answer(self, person: str, card: str, answer: str) -> Turn:
        """People answer only what they were dealt: a clip of their own choice would be no random draw."""
        item = self._answerable.get((person, card))
        if item is None or answer not in (*item.question.answers, CANNOT_TELL):
            raise UserError("That is no answer to a clip that you were shown. Reload the page.")
        self._work.record(item, answer, person)
        if hand := self._hands.get(person):
            hand.items = [other for other in hand.items if other.id != card]
            hand.dealt = hand.heard = self._clock()
        return self.turn(person)

    def answered_by(self, person: str) -> list[Card]:
        given = self._work.answered_by(person)
        return [replace(self._card(item, person), given=answer) for item, answer in given]

    def headway(self, person: str) -> WorkProgress:
        """Each page asks for it once a second, which also shows that the page is still there."""
        headway = self._work.headway()
        if hand := self._hands.get(person):
            hand.heard = self._clock()
        self.finished = self._has_dealt and not headway.remaining
        return headway
