"""Step 3: records answers in the ledger, each bound to its judge, its question and its clip."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from referee_lab.audit.earlier import Earlier
from referee_lab.audit.items import Items
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.steps.choose import Chooser
from referee_lab.audit.store.judge_answers import ClipHistory, look_of
from referee_lab.audit.store.ledger import PEOPLE, WITHDRAWN, Entry, Ledger, Purpose, now
from referee_lab.audit.store.people import Roster
from referee_lab.audit.store.records import Annotator
from referee_lab.audit.wanted import Answer
from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL

WANTED_FILE_NAME = "wanted.csv"
"""Stands for the person who answered in that file."""


class Recorder:
    """Writes a judge's answers through to the disk, and then into the chooser's state."""

    def __init__(
        self, ledger: Ledger, chooser: Chooser, pool: Mapping[str, Items], judge: Annotator, audits: Path
    ) -> None:
        self._ledger, self._chooser, self._pool, self._judge = ledger, chooser, pool, judge
        self.roster = Roster(audits, {entry.by for entry in ledger.entries if _is_by_name(entry)})

    def _append(self, entries: Sequence[Entry]) -> None:
        self._ledger.append(entries)
        self._chooser.state.add(entries)

    def entry(self, answer: Answer, judge: Annotator, by: str, purpose: Purpose = "first") -> Entry:
        """Bind an answer to its judge, its question and its clip."""
        items, position = self._pool[answer.check], answer.position
        place = items.ids[position], items.episodes[position], items.starts[position], items.ends[position]
        key = items.contents[position], self._chooser.state.tallies[answer.check].question, judge.identity
        return Entry(
            *place, answer.check, answer.answer, by, now(), *key, self._chooser.batch, purpose=purpose
        )

    def inherit(self, earlier: Sequence[Earlier]) -> None:
        """Copy what the same judge told earlier audits about these clips, which is not asked again."""
        for audit in reversed(earlier):
            entries = audit.answers_for(self._chooser.state.tallies.values())
            self._append(
                [replace(e, by=self.roster.disguise(e.by)) if _is_by_name(e) else e for e in entries]
            )

    def record(self, answers: Sequence[Answer], by: str, correction: bool | None) -> None:
        """Record new looks, which a budget counts, and corrections. `AuditSession.record` has the rule."""
        state, entries, looks = self._chooser.state, [], 0
        for answer in {answer[:2]: answer for answer in answers}.values():
            self._require_valid(answer)
            clip = state.tallies[answer.check].history.get(answer.position)
            last = clip.last_by(by) if clip else None
            if not (clip and last) or self._is_a_further_look(answer, clip, by, correction):
                entries.append(self.entry(answer, self._judge, by, self._purpose(answer)))
                looks += 1
            elif _changes(answer.answer, clip, last, is_revisit=bool(correction)):
                entries.append(self.entry(answer, self._judge, by, look_of(last)[0]))
        if (left := state.budget_left) is not None and looks > left:
            raise UserError(f"The budget of {state.settings.budget:,} answers is spent. Raise it to go on.")
        self._append(entries)

    def _require_valid(self, answer: Answer) -> None:
        check = next(check for check in self._chooser.state.settings.questions if check.name == answer.check)
        is_known = answer.answer in (*check.answers, CANNOT_TELL)
        if not (is_known and 0 <= answer.position < len(self._pool[answer.check])):
            raise UserError(
                f'"{answer.answer[:40]}" answers no clip of "{answer.check}" at {answer.position}.'
            )

    def _is_a_further_look(self, answer: Answer, clip: ClipHistory, by: str, correction: bool | None) -> bool:
        """Tell whether someone who has answered this clip is looking at it anew."""
        if correction or self._judge.identity != PEOPLE or (clip.correction and clip.correction.by == by):
            return False
        if correction is None:
            return self._chooser.round.wants(self._chooser.state, answer)
        # A control look may have left the round while its clip was on the screen.
        return (self._purpose(answer), by) not in clip.looks

    def _purpose(self, answer: Answer) -> Purpose:
        """Say what a new look at a clip is for."""
        looks = self._chooser.state.tallies[answer.check].look_counts[answer.position]
        if looks == 1:
            return "second" if self._chooser.round.needs(self._chooser.state, answer) else "control"
        return "third" if looks else self._chooser.round.purpose

    def follow_file(self, file: Mapping[str, Mapping[int, str]]) -> None:
        """Align the ledger with a judge's file: a changed row corrects, and a missing one withdraws."""
        name, held, gone = self._judge.name, [], []
        for check, tally in self._chooser.state.tallies.items():
            for position, clip in tally.history.items():
                if not (last := clip.last_by(name)):
                    continue
                if position in file[check]:
                    held.append(Answer(check, position, file[check][position]))
                else:
                    gone.append((Answer(check, position, WITHDRAWN), last))
        self._append([self.entry(answer, self._judge, name) for answer in _withdrawn(gone, name)])
        self.record(held, name, correction=None)

    def corrections(self) -> Iterator[tuple[Answer, str]]:
        """Yield each correction that stands, with who made it."""
        for name, tally in self._chooser.state.tallies.items():
            for position in np.flatnonzero(tally.correction != UNASKED).tolist():
                if entry := tally.history[position].correction:
                    yield Answer(name, position, entry.answer), entry.by

    def answered_by(self, person: str) -> list[Answer]:
        """List a person's last answer to each clip, or the correction that stands, in the order of looks."""
        order: dict[tuple[str, int], ClipHistory] = {}
        looks = set()
        for entry in (entry for entry in self._ledger.entries if entry.by == person):
            for name, tally in self._chooser.state.tallies.items():
                position = tally.position(entry)
                if position is not None and (name, position, look_of(entry)) not in looks:
                    looks.add((name, position, look_of(entry)))  # A correction keeps its look's place.
                    order.pop((name, position), None)
                    order[name, position] = tally.history[position]
        return [
            Answer(*place, shown.answer)
            for place, clip in order.items()
            if (shown := clip.correction or clip.last_by(person))
        ]


def _is_by_name(entry: Entry) -> bool:
    return entry.judge == PEOPLE and entry.by not in (PEOPLE, WANTED_FILE_NAME)


def _changes(answer: str, clip: ClipHistory, last: Entry, is_revisit: bool) -> bool:
    """Tell whether another answer to a look adds anything. `last` is the newest from the same person."""
    if not is_revisit:
        return answer != last.answer
    if clip.correction:
        return answer != clip.correction.answer
    # Someone who goes back and keeps their answer makes it final. To be unsure once more settles nothing.
    return not answer == last.answer == CANNOT_TELL


def _withdrawn(gone: Sequence[tuple[Answer, Entry]], file_name: str) -> Iterable[Answer]:
    """Select, of the answers that a judge's file does not hold, those that are wanted again.

    Those given in wanted.csv go only when another file replaces the judge's.
    Those that an earlier audit had from a file of the same name stay.
    """
    is_replaced = any(e.by not in (file_name, WANTED_FILE_NAME) and not e.inherited_from for _, e in gone)
    for answer, entry in gone:
        if entry.by == WANTED_FILE_NAME:
            stays = not is_replaced
        else:
            stays = entry.by == file_name and entry.inherited_from is not None
        if not stays:
            yield answer
