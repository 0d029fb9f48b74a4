"""An audit that is open: it says what it wants, takes answers, and says how far it has come."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from referee_lab.audit.inputs import Annotator, AuditInput
from referee_lab.audit.items import write_pool
from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.judges.wanted_file import WantedFile
from referee_lab.audit.learning.active import MoreAnswers
from referee_lab.audit.learning.transfer import earlier_audits, rig_changes, write_examples
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.pool import load_material
from referee_lab.audit.progress import Progress, progress_of
from referee_lab.audit.results.derive import AuditResults
from referee_lab.audit.rounds import PendingRound, Positions, Wanted, at_most, by_clip
from referee_lab.audit.scoring import Scorer, next_opening
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.attempts import Scored, read_openings, read_scored, write_attempt
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import PEOPLE
from referee_lab.audit.store.ledger import Entry, Ledger, now
from referee_lab.audit.validate import subject_of
from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL
from referee_lab.storage.files import write_csv, write_text

BATCH = 20


class AuditSession:
    """Use it in a `with` block, which holds the folder's lock, and from one thread at a time."""

    def __init__(self, given: AuditInput) -> None:
        self.given, self.settings = given, given.settings
        self.folder = AuditFolder(given.audits / given.settings.name)
        self.material = load_material(given)
        self._earlier = earlier_audits(given)
        self._subject = subject_of(given, self.material)
        if self._earlier:
            changes = list(rig_changes(self._earlier[-1], self._subject.rig, self.material))
            self._subject = self._subject.model_copy(update={"rig_changes": changes})
        self._scorer = Scorer(given, self.material, self._earlier)
        self._recipe = self._scorer.recipe()
        self._lock = self.folder.claim()
        try:
            self._resume()
        except BaseException:
            self._lock.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scorer.close()
        self._lock.release()

    def _resume(self) -> None:
        self._ledger, self._escalations = Ledger(self.folder.ledger), Ledger(self.folder.escalated)
        self._openings = read_openings(self.folder)
        self._wanted_file = WantedFile(self.folder, self.given, self.material)
        self._batch = len(self._ledger.entries)
        self._round: Positions = {}
        self._states: list[CheckState] = []
        last = self._openings[-1] if self._openings else None
        if last and last.ledger_lines > self._batch:
            raise UserError(f"{self.folder.ledger} has lost answers that it once held. Restore it.")
        self._frozen = bool(last and last.recipe == self._recipe)
        if last and self._frozen:
            self.state = self._state_of(read_scored(self.folder, last), last.ledger_lines)
        else:
            blank = {name: Scored.blank(one.items.contents) for name, one in self.material.items()}
            self.state = self._state_of(blank, self._batch)
            for audit in reversed(self._earlier):
                self._append(audit.answers_for(self.state.tallies.values()))
        self._take_filled()

    def _state_of(self, scored: Mapping[str, Scored], opened: int) -> State:
        return State(self.settings, self.given.judge.identity, scored, self._ledger.entries, opened)

    def _take_filled(self) -> None:
        by = self.folder.wanted.name
        self._wanted_file.take(self.state.tallies, lambda answers: self._append(self._news(answers, by)))

    def _append(self, entries: Sequence[Entry]) -> None:
        self._ledger.append(entries)
        self.state.add(entries)

    def _entry(self, given: Answer, judge: Annotator, by: str) -> Entry:
        one = self.material[given.check]
        if given.answer not in (*one.check.answers, CANNOT_TELL) or not 0 <= given.position < len(one.clips):
            raise UserError(f'"{given.answer[:40]}" answers no clip of "{given.check}" at {given.position}.')
        clip, content = one.clips[given.position], one.items.contents[given.position]
        place = clip.id, clip.episode, clip.start, clip.end
        key = content, self.state.tallies[given.check].question, judge.identity
        return Entry(*place, given.check, given.answer, by, now(), *key, self._batch)

    def _news(self, answers: Sequence[Answer], by: str) -> list[Entry]:
        """Saying the same again adds nothing to the ledger."""
        latest = {answer[:2]: answer for answer in answers}.values()
        news = [one for one in latest if self.state.tallies[one.check].said(one.position, by) != one.answer]
        return [self._entry(one, self.given.judge, by) for one in news]

    def record(self, answers: Sequence[Answer], by: str | None = None) -> None:
        """On the disk when this returns. A second answer by the same person is a correction."""
        by = by or self.given.judge.name
        fresh = {one[:2] for one in answers if self.state.tallies[one.check].said(one.position, by) is None}
        if (left := self.state.budget_left) is not None and len(fresh) > left:
            raise UserError(f"The budget of {self.settings.budget:,} answers is spent. Raise it to go on.")
        self._append(self._news(answers, by))

    def _unanswered(self, positions: Positions) -> Positions:
        tallies = self.state.tallies
        left = {name: places[tallies[name].verdicts[places] == UNASKED] for name, places in positions.items()}
        return at_most(left, self.state.budget_left)

    def _reflect(self) -> None:
        """Work out where the audit stands. From here on, the answers so far cannot be taken back."""
        self._batch = len(self._ledger.entries)
        if not self._frozen:
            self._round = self._train()
        self._states = self.state.checks()
        if self._frozen:
            self._round = {state.check.name: state.standing.wanted for state in self._states}
        self._progress = progress_of(self.state, self._states, self._attempt, self._trained_at())

    def _trained_at(self) -> int | None:
        return None if self._frozen else PendingRound.load(self.folder.asking).trained_at

    def _train(self) -> Positions:
        """The training round, or else the attempt is opened."""
        note = PendingRound.load(self.folder.asking)
        begun = {name: np.array(places, np.intp) for name, places in note.training.items()}
        if note.recipe == self._recipe and self._unanswered(begun):
            return begun
        steps = self._scorer.step(self.state)
        if more := {name: step for name, step in steps.items() if isinstance(step, MoreAnswers)}:
            training = {name: step.positions.tolist() for name, step in more.items()}
            until = self.state.paid + sum(step.expected for step in more.values())
            note.saved(self.folder.asking, recipe=self._recipe, training=training, trained_at=until)
            return {name: step.positions for name, step in more.items()}
        self._freeze({name: step for name, step in steps.items() if isinstance(step, Scored)})
        return {}

    def _freeze(self, scored: Mapping[str, Scored]) -> None:
        state = self._state_of(scored, self._batch)
        opening = next_opening(
            self._openings, self._subject, self._recipe, scored, self._batch, state.queue_seed
        )
        write_attempt(self.folder, opening, scored)
        self._openings.append(opening)
        self.state, self._frozen = state, True

    def _pending(self) -> Positions:
        if not self._unanswered(self._round):
            self.states()
        return self._unanswered(self._round)

    def wanted(self, person: str | None = None) -> Iterator[Wanted]:
        """The rest of this round. A named person first gets the others' clips that `overlap` picks."""
        pending = self._pending()
        if person and pending and self.given.judge.identity == PEOPLE:
            overlap = self.settings.overlap
            shared = {name: tally.second_looks(person, overlap) for name, tally in self.state.tallies.items()}
            yield from by_clip(at_most(shared, self.state.budget_left), self.material)
        yield from by_clip(pending, self.material)

    def answered_by(self, person: str) -> list[Answer]:
        """A person's last answer to each clip, oldest first: for going back, and for "can't tell"."""
        latest = {}
        for entry in self._ledger.entries:
            for name, tally in self.state.tallies.items():
                if entry.by == person and (position := tally.position(entry)) is not None:
                    latest[name, position] = Answer(name, position, entry.answer)
        return list(latest.values())

    def progress(self) -> Progress:
        """It moves once in BATCH answers, and when a round ends."""
        if len(self._ledger.entries) - self._batch >= BATCH:
            self._reflect()
        self._pending()
        return self._progress

    def think_ahead(self) -> None:
        """While a training round's last clip is looked at, the next round is worked out in the background."""
        pending = self._pending()
        if not self._frozen and pending and all(len(places) == 1 for places in pending.values()):
            self._scorer.foresee(self.state, {name: int(places[0]) for name, places in pending.items()})

    def open_clips(self) -> Iterator[Wanted]:
        """Once the judge is done, the open clips that `escalate_to` has not answered."""
        if self.given.escalate_to and not self._pending():
            unasked = {
                one.state.check.name: np.flatnonzero(one.state.open & (one.escalations == UNASKED))
                for one in self._outcome().decided
            }
            yield from by_clip(unasked, self.material)

    def record_escalated(self, answers: Sequence[Answer]) -> None:
        if model := self.given.escalate_to:
            self._escalations.append([self._entry(answer, model, model.name) for answer in answers])

    def states(self) -> list[CheckState]:
        """Up to the last answer, which is thereby reflected."""
        if not self._states or self._batch < len(self._ledger.entries):
            self._reflect()
        return self._states

    def _outcome(self) -> AuditResults:
        states = self.states()
        pool = {name: one.items for name, one in self.material.items()}
        ledgers = self._ledger.entries, self._escalations.entries
        return AuditResults(self.folder, self._subject, pool, *ledgers, self._openings, self._attempt, states)

    @property
    def _attempt(self) -> int:
        return len(self._openings) + (not self._frozen)

    def write(self) -> Certificate:
        """Every output but the report and the seal. Each file is replaced whole, and audit.json last."""
        self._take_filled()
        outcome = self._outcome()
        self._wanted_file.write(self._pending(), self.state.tallies)
        for path, columns, rows in outcome.tables():
            write_csv(path, columns, rows)
        write_pool(self.folder.pool, dict(outcome.pool))
        write_examples(self.folder, self.material, self.state.tallies)
        write_text(self.folder.certificate, outcome.certificate.model_dump_json(indent=2) + "\n")
        return outcome.certificate
