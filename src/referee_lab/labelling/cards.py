"""A card is one question about one clip, as a page shows it. It holds nothing that a model said."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase, digits
from typing import Self

from referee_lab.config import Question
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.prompts import with_task

_BACK_KEY = "u"


def answer_keys(answers: Sequence[str]) -> list[str]:
    """Give each answer a key: its first letter if all differ, else its place, unless answers hold digits."""
    initials, usable = [answer[0] for answer in answers], set(ascii_lowercase + digits) - {_BACK_KEY}
    if len(usable.intersection(initials)) == len(answers):
        return initials
    if not any(character.isdigit() for answer in answers for character in answer):
        return list(digits[1 : len(answers) + 1])
    keys: list[str] = []
    for answer in answers:
        free = (key for key in answer + ascii_lowercase if key in usable - {*keys, *answers, *digits})
        keys.append(answer if answer in usable else next(free))
    return keys


def about(clip: Clip) -> str:
    """Say where the clip is from."""
    start, end = (f"{round(seconds, 3):.10g}" for seconds in (clip.start, clip.end))
    return f"Episode {clip.episode}, {start} s to {end} s"


@dataclass(frozen=True)
class CardQuestion:
    """A question as a page shows it, with the key for each answer."""

    text: str
    guidance: str
    answers: Sequence[str]
    keys: Sequence[str]

    @classmethod
    def of(cls, question: Question, task: str | None = None) -> Self:
        """Word a question for a clip, with its episode's instruction in place of {task}."""
        text, guidance = (with_task(words, task) for words in (question.text, question.guidance))
        return cls(text, guidance, question.answers, answer_keys(question.answers))


@dataclass(frozen=True)
class Media:
    """The addresses of a clip's keyframes and video."""

    frames: list[str]
    video: str | None = None


@dataclass(frozen=True)
class Card:
    """One question about one clip, with the answer that was `given` if it is an earlier one."""

    id: str
    item: str
    """Two cards have the same where a person is asked a second time."""
    about: str
    media: Media
    question: CardQuestion
    step: str = ""
    """Which of the clip's questions this is, where it has several."""
    given: str | None = None
