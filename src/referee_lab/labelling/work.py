"""What the app needs of the thing that people answer for: an audit, or a study's sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from referee_lab.config import Question
from referee_lab.footage.clips.clip import Clip, ClipFolder


def item_id(question: str, position: int) -> str:
    return f"{question}:{position}"


@dataclass(frozen=True)
class Item:
    """One question about one clip."""

    question: Question
    position: int
    clip: Clip
    folder: ClipFolder

    @property
    def id(self) -> str:
        return item_id(self.question.name, self.position)


@dataclass(frozen=True)
class WorkProgress:
    """How far the work has come, as a page shows it."""

    answers: int
    remaining: int
    """An estimate, which is 0 only when nothing more is wanted."""
    count: str
    """Those two in words."""
    statement: str
    """What stopping now would leave."""
    correction_cost: str = ""
    """What changing an earlier answer would bring about."""


@dataclass(frozen=True)
class Ending:
    """The last thing that the page shows."""

    heading: str
    lines: Sequence[str]
    """Keys and commands stand in backticks."""
    has_report: bool = False


@dataclass(frozen=True)
class Correction:
    """An item's final answer, and whether the person who asks gave it."""

    answer: str
    is_own: bool


class Work(Protocol):
    """It is called from one thread at a time. Names that differ only in case are one person."""

    title: str

    def people(self) -> list[str]:
        """Return the names of those who have answered."""

    def wanted(self, person: str, others_present: bool) -> Iterator[list[Item]]:
        """Yield what is wanted of this person, clip by clip, but for what others present should answer."""

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        """Return the person's last answer to each item, the oldest first."""

    def record(self, item: Item, answer: str, person: str, correction: bool) -> None:
        """Put the answer on the disk. A correction is the item's final answer."""

    def corrections(self, person: str) -> dict[str, Correction]:
        """Return the corrections that stand, by item. Another person's may have replaced this one's."""

    def progress(self) -> WorkProgress:
        """Say how far the work has come."""
