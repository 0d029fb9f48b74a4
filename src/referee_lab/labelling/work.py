"""What the app needs of the thing that people answer for: an audit, or a study's sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from referee_lab.config import Question
from referee_lab.footage.clips.clip import Clip, ClipFolder


@dataclass(frozen=True)
class Item:
    """One question about one clip."""

    question: Question
    position: int
    clip: Clip
    folder: ClipFolder

    @property
    def id(self) -> str:
        return f"{self.question.name}:{self.position}"


@dataclass(frozen=True)
class WorkProgress:
    answers: int
    remaining: int
    count: str
    """Those two in words."""
    statement: str
    """What stopping now would leave."""


@dataclass(frozen=True)
class Ending:
    """The last thing that the page shows."""

    heading: str
    statement: str
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Work(Protocol):
    """It is called from one thread at a time."""

    title: str

    def wanted(self, person: str) -> Iterator[list[Item]]:
        """Clip by clip, all that is wanted of it. Empty only when nothing more is wanted of anyone."""

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        """Oldest first."""

    def record(self, item: Item, answer: str, person: str) -> None:
        """On the disk when this returns."""

    def headway(self) -> WorkProgress: ...
