"""An audit that is open: it says what it wants, takes answers, and says how far it has come."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from referee_lab.audit.confirm_drops import next_rounds
from referee_lab.audit.earlier import earlier_audits
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.judges.wanted_file import WantedFile
from referee_lab.audit.learning.active import MoreAnswers
from referee_lab.audit.learning.transfer import rig_changes, write_examples
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.pool import AuditFootage
from referee_lab.audit.progress import Progress, progress_of
from referee_lab.audit.recorder import Recorder, Round
from referee_lab.audit.results.decisions import AuditDecision, Decider
from referee_lab.audit.results.derive import AuditResults
from referee_lab.audit.results.write import sealed_result, write_results
from referee_lab.audit.rounds import PendingRound, PositionsByCheck, Wanted, at_most, by_clip
from referee_lab.audit.scoring import Scorer, changes_since, next_attempt
from referee_lab.audit.state import CheckState, State, untrained_states
from referee_lab.audit.store.attempts import Scored, read_attempts, read_scored, write_attempt
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import PEOPLE
from referee_lab.audit.store.ledger import Entry, Ledger
from referee_lab.audit.store.people import Roster
from referee_lab.audit.validate import describe_audit
from referee_lab.errors import UserError

BATCH = 20


class AuditSession:
    """Use it in a `with` block, which holds the folder's lock, and from one thread at a time."""

    def __init__(self, given: AuditInput) -> None:
        self.given, self.settings, self.folder = given, given.settings, AuditFolder(given.root)
        self._footage = AuditFootage(given)
        self.pools = self._footage.pools
        self._earlier = earlier_audits(given)
        self._subject = describe_audit(given, self._footage)
        if self._earlier:
            changes = list(rig_changes(self._earlier[-1], self._subject.rig, self.pools))
            self._subject = self._subject.model_copy(update={"rig_changes": changes})
        self._decider = Decider(self._footage.clip_lists(), self._subject)
        self._scorer = Scorer(given, self.pools, self._earlier)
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
        self._records = read_attempts(self.folder)
        self._wanted_file = WantedFile(self.folder, self.given, self.pools)
        entries, judge = self._ledger.entries, self.given.judge.identity
        self._roster = Roster(self.given.audits, {entry.by for entry in entries if self._is_by_name(entry)})
        self._batch, self._round = len(entries), Round({}, {})
        self._states: list[CheckState] | None = None
        last = self._records[-1] if self._records else None
        if last and last.ledger_lines > self._batch:
            raise UserError(f"{self.folder.ledger} has lost answers that it once held. Restore it.")
        if last and self.pools and not changes_since(last, self._recipe, self._subject):
            scored = read_scored(self.folder, last)
            self.state = State(self.settings, judge, scored, entries, last.ledger_lines, last.draw_key)
            self._frozen = True
        else:
            blank = {name: Scored.blank(pool.items.contents) for name, pool in self.pools.items()}
            self.state = State(self.settings, judge, blank, entries, self._batch)
            self._frozen = not self.pools  # With no question, there is nothing to train or to draw.
            self._inherit()
        self._take_filled()

    def _is_by_name(self, entry: Entry) -> bool:
        return entry.judge == PEOPLE and entry.by not in (PEOPLE, self.folder.wanted.name)

    def _inherit(self) -> None:
        for audit in reversed(self._earlier):
            entries = audit.answers_for(self.state.tallies.values())
            self._append(
                [replace(e, by=self._roster.disguise(e.by)) if self._is_by_name(e) else e for e in entries]
            )

    def _take_filled(self) -> None:
        def take(answers: Sequence[Answer]) -> None:
            if answers and self._frozen and self._states is None:
                self._reflect()  # The round says what each answer was asked for.
            self._append(self._recorder.entries(answers, self.given.judge, self.folder.wanted.name, None)[0])

        self._wanted_file.take(self.state.tallies, take)

    @property
    def _recorder(self) -> Recorder:
        return Recorder(self.pools, self.state, self._round, self._batch)

    def _append(self, entries: Sequence[Entry]) -> None:
        self._ledger.append(entries)
        self.state.add(entries)

    def people(self) -> list[str]:
        """List the names of those who have answered in any audit of this study."""
        return self._roster.names()

    def record(
        self, answers: Sequence[Answer], by: str | None = None, correction: bool | None = None
    ) -> None:
        """Write answers through to the disk.

        A `correction` replaces the person's last look at the clip, and anything else is a new look. Where
        the caller cannot say, an answer to a clip that is not wanted again is a correction.
        """
        judge = self.given.judge
        alias = self._roster.enrol(by) if by and judge.identity == PEOPLE else judge.name
        entries, looks = self._recorder.entries(answers, judge, alias, correction)
        if (left := self.state.budget_left) is not None and looks > left:
            raise UserError(f"The budget of {self.settings.budget:,} answers is spent. Raise it to go on.")
        self._append(entries)

    def follow_file(self, file: Mapping[str, Mapping[int, str]]) -> None:
        """Align the ledger with a judge's file: a changed row corrects, and a missing one withdraws."""
        self._append(self._recorder.withdrawals(file, self.given.judge, self.folder.wanted.name))
        held = [
            Answer(name, position, file[name][position])
            for name, tally in self.state.tallies.items()
            for position in tally.history
            if position in file[name] and tally.look_counts[position]
        ]
        self.record(held, correction=True)

    def _reflect(self) -> list[CheckState]:
        """Work out where the audit stands. From here on, the answers so far cannot be taken back."""
        self._batch = len(self._ledger.entries)
        training = {} if self._frozen else self._train()
        if self._frozen:
            states = next_rounds(self.state, self._decider)
            wanted = {state.check.name: state.wanted for state in states}
            looks = {state.check.name: state.tally.look_counts[state.wanted] for state in states}
            self._round = Round(wanted, looks, confirms=any(state.confirms for state in states))
        else:
            states, self._round = self.state.checks(), _of_first_looks(training)
        self._states = states
        in_round = sum(map(len, self._round.unanswered(self.state).values()))
        episodes = len(self._footage.timeline.episodes)
        self._progress = progress_of(self.state, states, self._attempt, in_round, not self._frozen, episodes)
        return states

    def _train(self) -> PositionsByCheck:
        """Return the training round, or else open the attempt."""
        note = PendingRound.load(self.folder.asking)
        begun = {name: np.array(places, np.intp) for name, places in note.training.items()}
        if note.recipe == self._recipe and _of_first_looks(begun).unanswered(self.state):
            return begun
        steps = self._scorer.step(self.state)
        if more := {name: step.positions for name, step in steps.items() if isinstance(step, MoreAnswers)}:
            training = {name: positions.tolist() for name, positions in more.items()}
            note.saved(self.folder.asking, recipe=self._recipe, training=training)
            return more
        scored = {name: step for name, step in steps.items() if isinstance(step, Scored)}
        record, state = next_attempt(self._records, self._subject, self._recipe, scored, self._ledger.entries)
        write_attempt(self.folder, record, scored)
        self._records.append(record)
        self.state, self._frozen = state, True
        return {}

    def states(self) -> list[CheckState]:
        """Return each question's state.

        The answers so far then count as shown, so a later correction is a dispute.
        """
        if self._states is None or self._batch < len(self._ledger.entries):
            return self._reflect()
        return self._states

    def _pending(self) -> PositionsByCheck:
        if pending := self._round.unanswered(self.state):
            return pending
        self.states()
        return self._round.unanswered(self.state)

    def wanted(self, person: str | None = None, others_present: bool = False) -> Iterator[Wanted]:
        """Give the rest of this round. A named person first gets the others' clips that `overlap` picks.

        With `others_present`, a further look at a clip that only this person has seen is left to them.
        """
        pending, tallies = self._pending(), self.state.tallies
        if person and pending and self.given.judge.identity == PEOPLE:
            alias = self._roster.find(person) or ""
            shared = {
                name: tally.overlap_for(alias, self.settings.overlap) for name, tally in tallies.items()
            }
            shared = {
                name: places[~np.isin(places, pending.get(name, []))] for name, places in shared.items()
            }
            yield from by_clip(at_most(shared, self.state.budget_left), self.pools)
            if others_present:
                pending = {name: tallies[name].not_only_by(alias, places) for name, places in pending.items()}
        yield from by_clip(pending, self.pools)

    def answered_by(self, person: str) -> list[Answer]:
        """List a person's last answer to each clip, oldest first: for going back, and for "can't tell"."""
        alias, latest = self._roster.find(person), dict[tuple[str, int], Answer]()
        looks: set[tuple[str, int, str]] = set()
        for entry in (entry for entry in self._ledger.entries if entry.by == alias):
            for name, tally in self.state.tallies.items():
                if (position := tally.position(entry)) is not None:
                    if (name, position, entry.purpose) not in looks:  # A correction keeps its place.
                        looks.add((name, position, entry.purpose))
                        latest.pop((name, position), None)
                    latest[name, position] = Answer(name, position, entry.answer)
        return list(latest.values())

    def progress(self) -> Progress:
        """Say how far the audit has come. That moves once in BATCH answers, and when a round ends."""
        if len(self._ledger.entries) - self._batch >= BATCH:
            self._reflect()
        self._pending()
        return self._progress

    def think_ahead(self) -> None:
        """Work out the next training round in the background, while this one's last clip is looked at."""
        pending = self._pending()
        if not self._frozen and pending and all(len(places) == 1 for places in pending.values()):
            self._scorer.foresee(self.state, {name: int(places[0]) for name, places in pending.items()})

    def open_clips(self) -> Iterator[Wanted]:
        """Give the open clips that `escalate_to` has not answered, once the judge is done."""
        if self.given.escalate_to and not self._pending():
            results = self._results()
            unasked = {
                state.check.name: np.flatnonzero(
                    state.open & (results.escalations[state.check.name] == UNASKED)
                )
                for state in results.states
            }
            yield from by_clip(unasked, self.pools)

    def record_escalated(self, answers: Sequence[Answer]) -> None:
        if model := self.given.escalate_to:
            self._escalations.append([self._recorder.entry(answer, model, model.name) for answer in answers])

    def keyframes(self, decision: AuditDecision) -> list[bytes]:
        """Read the keyframes of the clip in any row of decisions.csv."""
        return self._footage.keyframes(decision.id, decision.end)

    def _results(self) -> AuditResults:
        states, ledgers = self.states(), (self._ledger.entries, self._escalations.entries)
        if not self._frozen:
            states = untrained_states(
                self.settings, self.given.judge.identity, self._decider.lists.pool, ledgers[0]
            )
        return AuditResults(self.folder, self._decider, *ledgers, self._records, self._attempt, states)

    @property
    def _attempt(self) -> int:
        if not self.pools:
            return 0
        return len(self._records) if self._frozen else len(self._records) + 1

    def write(self) -> Certificate:
        """Write every output but the report and the seal."""
        self._take_filled()
        results = self._results()
        self._wanted_file.write(self._pending(), self.state.tallies)
        if sealed := sealed_result(results, needs_spans=self.given.trim):
            return sealed
        write_examples(self.folder, self.pools, self.state.tallies)
        write_results(results)
        return results.certificate


def _of_first_looks(positions: PositionsByCheck) -> Round:
    return Round(positions, {name: np.zeros_like(places) for name, places in positions.items()})
