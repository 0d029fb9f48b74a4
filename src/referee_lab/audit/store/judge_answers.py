"""What a judge's entries in the ledger amount to, for one question."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.store.ledger import AFTER_THE_DRAW, PEOPLE, WITHDRAWN, Entry, Purpose
from referee_lab.footage.labels.read import CANNOT_TELL

Look = tuple[Purpose, str]
"""One viewing of a clip: why it was asked, and of whom. A later entry for the same look is a correction."""


def look_of(entry: Entry) -> Look:
    """Return the look that an entry belongs to. A file or a model is one judge under any name."""
    purpose: Purpose = "first" if entry.purpose in AFTER_THE_DRAW else entry.purpose
    return purpose, entry.by if entry.judge == PEOPLE else ""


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


class ClipHistory:
    """One clip's looks, in the order in which they were taken, and the correction that overrules them."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.looks: dict[Look, str] = {}
        self.correction: Entry | None = None
        self.disputed = False
        """Whether its answer was changed, other than by a further look, after progress had reflected it.

        The tests count such a clip as an error. Otherwise, correcting only the disagreements with the
        referee would buy a certificate.
        """
        reflected: list[str | None] = []
        for _, batch in itertools.groupby(entries, lambda entry: entry.batch):
            looked_again = {entry.by for entry in batch if self._add(entry)}
            if self.looks:
                by_a_look = self.correction.by in looked_again if self.correction else bool(looked_again)
                reflected.append(self.correction.answer if self.correction else self.majority)
                self.disputed |= len(set(reflected[-2:])) > 1 and not by_a_look

    def _add(self, entry: Entry) -> bool:
        """Apply an entry, and tell whether it is a further look."""
        look = look_of(entry)
        if entry.answer == WITHDRAWN:
            self.looks, self.correction = {}, None
        elif look in self.looks:
            self.correction = entry
        else:
            if self.correction and self.correction.by == entry.by:  # Their newer word is this look.
                self.looks[look_of(self.correction)], self.correction = self.correction.answer, None
            self.looks[look] = entry.answer
            return len(self.looks) > 1
        return False

    @property
    def majority(self) -> str | None:
        """The answer of most of the first three looks, or "can't tell". None while two looks differ."""
        votes = list(self.looks.values())[:3]
        answer, count = Counter(votes).most_common(1)[0]
        if 2 * count > len(votes):
            return answer
        return None if len(votes) == 2 else CANNOT_TELL

    def last_by(self, person: str) -> Entry | None:
        """Return the newest entry of this person's, or of a file or a model, unless it was withdrawn."""
        own = (entry for entry in reversed(self.entries) if look_of(entry)[1] in (person, ""))
        return next(own, None) if self.looks else None


class JudgeAnswers:
    """A judge's answers to one question. Each array has an entry per clip, and UNASKED for no answer."""

    def __init__(self, contents: Sequence[str], answers: Sequence[str], question: str, judge: str) -> None:
        self.question, self.judge, self.answers = question, judge, answers
        self._positions = {content: position for position, content in enumerate(contents)}
        self._codes = {answer: code for code, answer in enumerate(answers)} | {CANNOT_TELL: NO_ANSWER}
        self.first, self.majority, self.correction = np.full((3, len(contents)), UNASKED, np.intp)
        self.disputed, self.after_the_draw = np.zeros((2, len(contents)), bool)
        self.look_counts, self.last_seen = np.zeros((2, len(contents)), np.intp)
        """How many looks a clip has had, and the value of `looks_taken` after its last."""
        self.history: dict[int, ClipHistory] = {}
        self.paid = self.looks_taken = self.controls = 0
        self._seen_once: dict[int, tuple[str, float]] = {}

    @property
    def judgements(self) -> NDArray[np.intp]:
        """The best answer so far to each clip, whether or not it is owed another look."""
        by_looks = np.where(self.majority == UNASKED, self.first, self.majority)
        return np.where(self.correction == UNASKED, by_looks, self.correction)

    def position(self, entry: Entry) -> int | None:
        """Find an entry's clip. It is None for another question, another judge, or other footage."""
        if (entry.question, entry.judge) != (self.question, self.judge):
            return None
        return self._positions.get(entry.content)

    def add(self, entry: Entry) -> None:
        """Take in the ledger's next entry, if it is about one of these clips."""
        if (position := self.position(entry)) is None:
            return
        before = self.history[position].entries if position in self.history else []
        clip = self.history[position] = ClipHistory([*before, entry])
        self.paid += len(paid_entries(clip.entries, self.judge)) - len(paid_entries(before, self.judge))
        if len(clip.looks) > self.look_counts[position]:
            self.looks_taken += 1
            self.controls += entry.purpose == "control"
            self.last_seen[position] = self.looks_taken
        self.look_counts[position] = len(clip.looks)
        self.first[position] = self._code(next(iter(clip.looks.values()), None))
        self.majority[position] = self._code(clip.majority if clip.looks else None)
        self.correction[position] = self._code(clip.correction.answer if clip.correction else None)
        self.disputed[position] = bool(clip.looks) and clip.disputed
        self.after_the_draw[position] = bool(clip.looks) and clip.entries[0].purpose in AFTER_THE_DRAW
        if not before and self.judge == PEOPLE and not entry.inherited_from:
            self._seen_once[position] = entry.by, int(entry.content[:8], 16) / 16**8
        else:
            self._seen_once.pop(position, None)

    def _code(self, answer: str | None) -> int:
        return UNASKED if answer is None else self._codes[answer]

    def not_only_by(self, person: str, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """Leave out the clips that this person has answered, and nobody else."""
        answered = positions[self.look_counts[positions] > 0].tolist()
        own = [place for place in answered if {by for _, by in self.history[place].looks} == {person}]
        return positions[~np.isin(positions, own)]

    def overlap_for(self, person: str, overlap: float) -> NDArray[np.intp]:
        """Pick, by their hash, the share `overlap` of the clips that one other person has answered once."""
        places = [place for place, (by, luck) in self._seen_once.items() if by != person and luck < overlap]
        return np.array(places, np.intp)

    def agreement(self, same_person: bool) -> JudgeAgreement:
        """Compare first looks with control looks, which no disagreement has prompted."""
        differing = []
        for position in np.flatnonzero(self.look_counts > 1).tolist():
            ((_, one), first), ((purpose, another), second), *_ = self.history[position].looks.items()
            if purpose in ("first", "control") and (one == another) == same_person:
                differing.append(first != second)
        return JudgeAgreement(len(differing), sum(differing))
