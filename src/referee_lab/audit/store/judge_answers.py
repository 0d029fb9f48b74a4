"""What a judge's entries in the ledger amount to, for one check."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.store.ledger import Entry
from referee_lab.footage.labels.read import CANNOT_TELL

PEOPLE, FILE = "people", "file"


def voice(entry: Entry) -> str:
    """People are told apart. A file or a model is one judge under any name."""
    return entry.by if entry.judge == PEOPLE else ""


def answers_paid(entries: Sequence[Entry], judge: str, question: str | None = None) -> int:
    """What counts against a budget. Corrections and an earlier audit's answers are free."""
    first: dict[tuple[str, str, str], bool] = {}
    for entry in entries:
        if entry.judge == judge and question in (None, entry.question):
            first.setdefault((entry.question, entry.content, voice(entry)), not entry.inherited_from)
    return sum(first.values())


@dataclass(frozen=True)
class JudgeAgreement:
    """Of the clips that several people answered, those on which their last answers differ."""

    shared: int
    differing: int


class JudgeAnswers:
    def __init__(self, contents: Sequence[str], answers: Sequence[str], question: str, judge: str) -> None:
        self.question, self.judge = question, judge
        self._positions = {content: position for position, content in enumerate(contents)}
        self._codes = {answer: code for code, answer in enumerate(answers)} | {CANNOT_TELL: NO_ANSWER}
        self.verdicts = np.full(len(contents), UNASKED, np.intp)
        self.disputed = np.zeros(len(contents), bool)
        self.history: dict[int, list[Entry]] = {}
        self.paid = 0
        self._alone: dict[int, tuple[str, float]] = {}

    def position(self, entry: Entry) -> int | None:
        """None for an answer to another question, by another judge, or on other footage."""
        if (entry.question, entry.judge) != (self.question, self.judge):
            return None
        return self._positions.get(entry.content)

    def add(self, entry: Entry) -> None:
        if (position := self.position(entry)) is None:
            return
        self.paid += not entry.inherited_from and voice(entry) not in self.last_answers(position)
        history = self.history.setdefault(position, [])
        history.append(entry)
        if len(history) == 1 and self.judge == PEOPLE and not entry.inherited_from:
            self._alone[position] = entry.by, int(entry.content[:8], 16) / 16**8
        elif entry.by != history[0].by:
            self._alone.pop(position, None)
        definite = [answer for answer in self.last_answers(position).values() if answer != CANNOT_TELL]
        self.verdicts[position] = self._codes[definite[-1] if definite else CANNOT_TELL]
        # An answer is taken back only within its batch. After that, a second look could buy a certificate.
        reflected = {(voice(given), given.batch): given.answer for given in history}
        self.disputed[position] = len(set(reflected.values())) > 1

    def last_answers(self, position: int) -> dict[str, str]:
        """By voice, the newest last."""
        answers: dict[str, str] = {}
        for entry in self.history.get(position, ()):
            answers.pop(voice(entry), None)
            answers[voice(entry)] = entry.answer
        return answers

    def said(self, position: int, by: str) -> str | None:
        return self.last_answers(position).get(by if self.judge == PEOPLE else "")

    def second_looks(self, person: str, overlap: float) -> NDArray[np.intp]:
        """The clips that one other person has answered, and that `overlap` picks by their hash."""
        picked = [place for place, (by, chance) in self._alone.items() if by != person and chance < overlap]
        return np.array(picked, np.intp)

    def agreement(self) -> JudgeAgreement:
        given = [self.last_answers(place) for place, entries in self.history.items() if len(entries) > 1]
        shared = [set(answers.values()) for answers in given if len(answers) > 1]
        return JudgeAgreement(len(shared), sum(len(answers) > 1 for answers in shared))
