"""Binds the rows of a file of answers to the question that they were first read for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from referee_lab.config.question import HANDS_VISIBLE, IN_VIEW, WORDINGS, Question
from referee_lab.errors import UserError
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest


@dataclass(frozen=True)
class QuestionId:
    """What makes two questions the same to a row: the name and the answers, but not the wording."""

    name: str
    answers: tuple[str, ...]

    @classmethod
    def of(cls, question: Question) -> Self:
        """Identify a question. Two shipped wordings share the default name, so each goes by its own."""
        shipped = {WORDINGS[name]["text"]: name for name in IN_VIEW}
        name = shipped.get(question.text, question.name) if question.name == HANDS_VISIBLE else question.name
        return cls(name, tuple(question.answers))

    def is_named(self, name: str) -> bool:
        """Compare names. A shipped wording that is reworded keeps the default name, so that fits either."""
        names = {self.name, name.casefold()}
        return len(names) == 1 or any(names == {HANDS_VISIBLE, shipped} for shipped in IN_VIEW)

    def is_same(self, other: "QuestionId") -> bool:
        return self.is_named(other.name) and set(self.answers) == set(other.answers)

    def __str__(self) -> str:
        return f'"{self.name}" ({", ".join(self.answers)})'


def bind_rows(path: Path, rows: Mapping[QuestionId, Mapping[str, int]], cache: Path) -> None:
    """Remember each row's question, and refuse rows that were first read for another.

    Args:
        path: The file. What is remembered of it follows it when it is renamed.
        rows: For each question, a hash of what each row says, with the row's number.
        cache: Where it is remembered.
    """
    store, place = Store(cache, "questions"), os.path.relpath(path.resolve(), cache.resolve())
    content = digest("content", sorted(key for keys in rows.values() for key in keys))
    stored = store.get_json(digest("file", place))
    remembered = stored
    if stored is None and (former := store.get_json(content)) and not (cache.resolve() / former).exists():
        remembered = store.get_json(digest("file", former))
    bound = {QuestionId(name, tuple(answers)): set(keys) for name, answers, keys in remembered or []}
    for question, numbers in rows.items():
        new = set(numbers)
        for first, keys in bound.items():
            if (shared := keys & numbers.keys()) and not first.is_same(question):
                raise _refusal(path, min(numbers[key] for key in shared), first, question)
            new -= shared
        if new:
            bound.setdefault(question, set()).update(new)
    updated = [[question.name, list(question.answers), sorted(keys)] for question, keys in bound.items()]
    if updated and updated != stored:
        store.put_json(digest("file", place), updated)
        store.put_json(content, place)


def _refusal(path: Path, row: int, first: QuestionId, question: QuestionId) -> UserError:
    if first.is_named(question.name):
        name = "give the question a new `name`, and put that"
    else:
        name = f'put "{question.name}"'
    return UserError(
        f"{path}, row {row} answers the question {first}, and cannot answer {question}. Start a new file "
        f"for this question. If the rows do answer it, {name} in a `check` column of each row."
    )
