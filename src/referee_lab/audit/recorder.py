"""Turning answers into the ledger's entries: each is bound here to its judge, its question and its clip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.inputs import Annotator
from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.rounds import PositionsByCheck, at_most
from referee_lab.audit.second_looks import next_look
from referee_lab.audit.state import State
from referee_lab.audit.store.ledger import WITHDRAWN, Entry, Purpose, now
from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL


@dataclass(frozen=True)
class Round:
    """The clips that are being asked. Each is answered once it has had one look more than `looks_before`."""

    positions: PositionsByCheck
    looks_before: Mapping[str, NDArray[np.intp]]
    confirms: bool = False

    def unanswered(self, state: State) -> PositionsByCheck:
        left = {
            name: places[state.tallies[name].look_counts[places] <= self.looks_before[name]]
            for name, places in self.positions.items()
        }
        return at_most(left, state.budget_left)

    def wants(self, state: State, answer: Answer) -> bool:
        """Tell whether this clip is in the round, and still owed its look."""
        if answer.check not in self.positions:
            return False
        before = self.looks_before[answer.check][self.positions[answer.check] == answer.position]
        return bool((state.tallies[answer.check].look_counts[answer.position] <= before).any())


@dataclass(frozen=True)
class Recorder:
    pools: Mapping[str, CheckPool]
    state: State
    round: Round
    batch: int
    """How many of the ledger's entries have been reflected."""

    def entry(self, answer: Answer, judge: Annotator, by: str, purpose: Purpose = "first") -> Entry:
        items, position = self.pools[answer.check].items, answer.position
        place = items.ids[position], items.episodes[position], items.starts[position], items.ends[position]
        key = items.contents[position], self.state.tallies[answer.check].question, judge.identity
        return Entry(*place, answer.check, answer.answer, by, now(), *key, self.batch, purpose=purpose)

    def entries(
        self, answers: Sequence[Answer], judge: Annotator, by: str, correction: bool | None
    ) -> tuple[list[Entry], int]:
        """Return the entries that these answers add, and how many are new looks, which a budget counts.

        A correction that says the same as before adds nothing.
        """
        entries, looks = [], 0
        for answer in {answer[:2]: answer for answer in answers}.values():
            self._require_valid(answer)
            last = self.state.tallies[answer.check].last_by(answer.position, by)
            if last is None or self._is_a_further_look(answer, correction):
                entries.append(self.entry(answer, judge, by, self.purpose(answer)))
                looks += 1
            elif last.answer != answer.answer:
                entries.append(self.entry(answer, judge, by, last.purpose))
        return entries, looks

    def _require_valid(self, answer: Answer) -> None:
        pool = self.pools[answer.check]
        is_known = answer.answer in (*pool.check.answers, CANNOT_TELL)
        if not (is_known and 0 <= answer.position < len(pool.items)):
            raise UserError(
                f'"{answer.answer[:40]}" answers no clip of "{answer.check}" at {answer.position}.'
            )

    def _is_a_further_look(self, answer: Answer, correction: bool | None) -> bool:
        if correction is None:
            return self.round.wants(self.state, answer)
        # A control look may have left the round while its clip was on the screen.
        return not correction and self.purpose(answer) != "first"

    def purpose(self, answer: Answer) -> Purpose:
        """Say what a new look at this clip is for."""
        tally, attempt = self.state.tallies[answer.check], self.state.attempts[answer.check]
        if not tally.look_counts[answer.position]:
            return "confirm" if self.round.confirms else "first"
        is_reviewed = not attempt.seen[answer.position] and attempt.answers[answer.position] >= 0
        if self.state.settings.second_looks and is_reviewed:
            return next_look(tally, attempt, answer.position)
        return "first"

    def withdrawals(
        self, file: Mapping[str, Mapping[int, str]], judge: Annotator, wanted_name: str
    ) -> list[Entry]:
        """Take back the answers that a judge's file no longer holds, so that those clips are wanted again.

        Answers that were given in wanted.csv go too when another file replaces the judge's.
        Those that an earlier audit had from a file of the same name stay.
        """
        standing = [
            (Answer(name, position, WITHDRAWN), entry)
            for name, tally in self.state.tallies.items()
            for position in tally.history
            if (entry := tally.last_by(position, judge.name)) and position not in file[name]
        ]
        is_replaced = any(
            entry.by not in (judge.name, wanted_name) and not entry.inherited_from for _, entry in standing
        )

        def stays(entry: Entry) -> bool:
            if entry.by == wanted_name:
                return not is_replaced
            return entry.by == judge.name and entry.inherited_from is not None

        return [self.entry(answer, judge, judge.name) for answer, entry in standing if not stays(entry)]
