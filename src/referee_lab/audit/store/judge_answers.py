"""What a judge's entries in the ledger amount to, for one question."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.store.ledger import WITHDRAWN, Entry, Purpose
from referee_lab.footage.labels.read import CANNOT_TELL

PEOPLE, FILE = "people", "file"
Look = tuple[Purpose, str]
"""A kind of look at a clip, and who took it. A later answer in the same look is a correction."""


def look_of(entry: Entry) -> Look:
    """Tell people apart. A file or a model is one judge under any name."""
    return "first" if entry.purpose == "confirm" else entry.purpose, entry.by if entry.judge == PEOPLE else ""


def paid_entries(entries: Iterable[Entry], judge: str) -> list[int]:
    """Return the places of the entries that count against a budget.

    Corrections, withdrawn answers and an earlier audit's answers are free.
    """
    first: dict[tuple[str, str, Look], int | None] = {}
    for place, entry in enumerate(entries):
        if entry.judge == judge:
            key = entry.question, entry.content, look_of(entry)
            if entry.answer == WITHDRAWN:
                first.pop(key, None)
            else:
                first.setdefault(key, None if entry.inherited_from else place)
    return [place for place in first.values() if place is not None]


@dataclass(frozen=True)
class JudgeAgreement:
    """Of some clips that were answered more than once, those on which the answers differ."""

    shared: int
    differing: int


class JudgeAnswers:
    """Each array has an entry per clip."""

    def __init__(self, contents: Sequence[str], answers: Sequence[str], question: str, judge: str) -> None:
        self.question, self.judge = question, judge
        self._positions = {content: position for position, content in enumerate(contents)}
        self._codes = {answer: code for code, answer in enumerate(answers)} | {CANNOT_TELL: NO_ANSWER}
        self.first, self.second, self.third, self.verdicts = np.full((4, len(contents)), UNASKED, np.intp)
        """The answer of each look, and the one that stands: the majority of three, or else the first."""
        self.disputed, self.confirming, self.controlled = np.zeros((3, len(contents)), bool)
        self.look_counts, self.last_seen = np.zeros((2, len(contents)), np.intp)
        """How many looks a clip has had, and the value of `looks_taken` after its last."""
        self.history: dict[int, list[Entry]] = {}
        self.paid = self.looks_taken = 0
        self._alone: dict[int, tuple[str, float]] = {}

    def position(self, entry: Entry) -> int | None:
        """Find an entry's clip. It is None for another question, another judge, or other footage."""
        if (entry.question, entry.judge) != (self.question, self.judge):
            return None
        return self._positions.get(entry.content)

    def add(self, entry: Entry) -> None:
        if (position := self.position(entry)) is None:
            return
        history = self.history.setdefault(position, [])
        self.paid -= len(paid_entries(history, self.judge))
        history.append(entry)
        self.paid += len(paid_entries(history, self.judge))
        if len(history) == 1 and self.judge == PEOPLE and not entry.inherited_from:
            self._alone[position] = entry.by, int(entry.content[:8], 16) / 16**8
        elif entry.by != history[0].by or entry.purpose != history[0].purpose:
            self._alone.pop(position, None)
        looks = self.looks(position)
        if len(looks) > self.look_counts[position]:
            self.looks_taken += 1
            self.last_seen[position] = self.looks_taken
        self.look_counts[position] = len(looks)
        self._settle(position, looks)

    def _settle(self, position: int, looks: dict[Look, Entry]) -> None:
        """Work out one clip's verdict.

        Among several people's answers in one look, the newest definite stands.
        """
        history, said = self.history[position], dict[Purpose, int]()
        for (purpose, _), entry in looks.items():
            if entry.answer != CANNOT_TELL or purpose not in said:
                said[purpose] = self._codes[entry.answer]
        votes = [said.get(purpose, UNASKED) for purpose in ("first", "second", "third")]
        self.first[position], self.second[position], self.third[position] = votes
        self.confirming[position] = bool(looks) and history[0].purpose == "confirm"
        self.controlled[position] = "control" in said
        disputes = _disputed_looks(history) if len(history) > 1 else set()
        self.disputed[position] = bool(looks) and bool(disputes)
        self.verdicts[position] = votes[0]
        if votes[2] != UNASKED and "first" not in disputes:
            answer, count = Counter(votes).most_common(1)[0]
            self.verdicts[position] = answer if count > 1 else NO_ANSWER

    def looks(self, position: int) -> dict[Look, Entry]:
        """Return the last entry of each look at a clip, the newest last."""
        looks: dict[Look, Entry] = {}
        for entry in self.history.get(position, ()):
            looks.pop(look_of(entry), None)
            if entry.answer != WITHDRAWN:
                looks[look_of(entry)] = entry
        return looks

    def last_by(self, position: int, by: str) -> Entry | None:
        """Return the standing answer of this person's last look at a clip."""
        order = dict.fromkeys(map(look_of, self.history.get(position, ())))
        looks, person = self.looks(position), by if self.judge == PEOPLE else ""
        return next((looks[look] for look in reversed(order) if look[1] == person and look in looks), None)

    def not_only_by(self, by: str, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """Leave out the clips that this person has answered, and nobody else."""
        answered = positions[self.look_counts[positions] > 0].tolist()
        own = [position for position in answered if {person for _, person in self.looks(position)} == {by}]
        return positions[~np.isin(positions, own)]

    def overlap_for(self, person: str, overlap: float) -> NDArray[np.intp]:
        """Pick, by their hash, that share of the clips which one other person has answered once."""
        picked = [place for place, (by, chance) in self._alone.items() if by != person and chance < overlap]
        return np.array(picked, np.intp)

    def _unbiased_looks(self) -> Iterable[dict[Look, Entry]]:
        """Leave out second and third looks, which are asked because of a disagreement."""
        for position in np.flatnonzero(self.look_counts > 1).tolist():
            yield {
                look: entry for look, entry in self.looks(position).items() if look[0] in ("first", "control")
            }

    def agreement(self) -> JudgeAgreement:
        """Count the clips that several people answered, and those on which they differ."""
        return _agreement(looks for looks in self._unbiased_looks() if len({by for _, by in looks}) > 1)

    def slips(self) -> JudgeAgreement:
        """Count the clips that had a control look, and those on which it differs from the first."""
        return _agreement(looks for looks in self._unbiased_looks() if "control" in dict(looks.keys()))


def _agreement(clips: Iterable[dict[Look, Entry]]) -> JudgeAgreement:
    differing = [len({entry.answer for entry in looks.values()}) > 1 for looks in clips]
    return JudgeAgreement(len(differing), sum(differing))


def _disputed_looks(history: Sequence[Entry]) -> set[Purpose]:
    """Find the looks in which two answers were both reflected.

    An answer is taken back only within its batch. After that, correcting the disagreements alone would buy a
    certificate.
    """
    reflected = {
        (look_of(entry), entry.batch): entry.answer
        for entry in history
        if entry.answer != WITHDRAWN and entry.purpose != "control"
    }
    answers = Counter(
        purpose for purpose, _ in {(look[0], answer) for (look, _), answer in reflected.items()}
    )
    return {purpose for purpose, count in answers.items() if count > 1}
