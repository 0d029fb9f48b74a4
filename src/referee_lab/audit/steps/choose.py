"""Step 2: chooses the clips to judge next, in training and then in the attempt that it opens."""

from collections.abc import Iterator, Sequence

import numpy as np

from referee_lab.audit.learning.active import MoreAnswers
from referee_lab.audit.results.decisions import Decider
from referee_lab.audit.state import State
from referee_lab.audit.steps.plan import Plan, plan_round
from referee_lab.audit.steps.progress import Progress, progress_of
from referee_lab.audit.steps.rounds import Round
from referee_lab.audit.steps.scoring import Scorer, changes_since, next_attempt
from referee_lab.audit.store.attempts import Scored, read_attempts, read_scored, write_attempt
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import Entry
from referee_lab.audit.store.pending_round import PendingRound
from referee_lab.audit.wanted import PositionsByCheck, at_most
from referee_lab.errors import UserError

BATCH = 20
"""Progress moves once in so many answers. Until it does, a correction takes an answer back."""


class Chooser:
    """Holds the audit's state and its round, and works out the next round when that one is answered."""

    def __init__(
        self, folder: AuditFolder, decider: Decider, scorer: Scorer, entries: Sequence[Entry]
    ) -> None:
        """Go on with the folder's last attempt, unless something has changed that it was opened for."""
        self._folder, self._decider, self._scorer = folder, decider, scorer
        self._recipe = scorer.recipe()
        self.records = read_attempts(folder)
        self.round, self.batch = Round({}, {}), len(entries)
        """`batch` counts the ledger's entries that have been reflected."""
        self._plan: Plan | None = None
        subject, pool = decider.subject, decider.lists.pool
        terms, last = (subject.settings, subject.judge.identity), self.records[-1] if self.records else None
        if last and last.ledger_lines > len(entries):
            raise UserError(f"{folder.ledger} has lost answers that it once held. Restore it.")
        if last and pool and not changes_since(last, self._recipe, subject):
            self.state = State(*terms, read_scored(folder, last), entries, last.ledger_lines, last.draw_key)
            self.is_training = False
        else:
            blank = {name: Scored.blank(items.contents) for name, items in pool.items()}
            self.state = State(*terms, blank, entries, len(entries))
            self.is_training = bool(pool)  # With no question, there is nothing to train or to draw.

    @property
    def attempt(self) -> int:
        """The current one's number: one past the last record during training, and 0 with no question."""
        return len(self.records) + self.is_training if self._decider.lists.pool else 0

    def plan(self) -> Plan:
        """Return where the audit stands. A later correction of the answers so far is then a dispute."""
        if self._plan is None or self.batch < len(self.state.entries):
            self._plan = self._reflect()
        return self._plan

    def _reflect(self) -> Plan:
        self.batch = len(self.state.entries)
        training = self._train() if self.is_training else {}
        if self.is_training:
            plan, self.round = Plan(self.state.checks(), training), Round.of_first_looks(training)
        else:
            plan = plan_round(self.state, self._decider)
            self.round = Round.of(plan, self._decider.lists.pool)
        in_round = sum(map(len, self.round.unanswered(self.state).values()))
        episodes = len(self._decider.lists.timeline.episodes)
        self._progress = progress_of(self.state, plan, self.attempt, in_round, self.is_training, episodes)
        return plan

    def _train(self) -> PositionsByCheck:
        """Return the training round, or else open the attempt."""
        note = PendingRound.load(self._folder.asking)
        begun = {name: np.array(places, np.intp) for name, places in note.training.items()}
        if note.recipe == self._recipe and Round.of_first_looks(begun).unanswered(self.state):
            return begun
        steps = self._scorer.step(self.state)
        if more := {name: step.positions for name, step in steps.items() if isinstance(step, MoreAnswers)}:
            training = {name: positions.tolist() for name, positions in more.items()}
            note.saved(self._folder.asking, recipe=self._recipe, training=training)
            return more
        scored = {name: step for name, step in steps.items() if isinstance(step, Scored)}
        subject, entries = self._decider.subject, self.state.entries
        record, state = next_attempt(self.records, subject, self._recipe, scored, entries)
        write_attempt(self._folder, record, scored)
        self.records.append(record)
        self.state, self.is_training = state, False
        return {}

    def pending(self) -> PositionsByCheck:
        """Return the rest of this round, or else the next round. It is empty when nothing is wanted."""
        if pending := self.round.unanswered(self.state):
            return pending
        self.plan()
        return self.round.unanswered(self.state)

    def pending_for(self, person: str, others_present: bool) -> Iterator[PositionsByCheck]:
        """Yield the others' clips that `overlap` picks for a person, and then their part of the round."""
        if not (pending := self.pending()):
            return
        tallies, shared = self.state.tallies, {}
        for name, tally in tallies.items():
            places = tally.overlap_for(person, self.state.settings.overlap)
            shared[name] = places[~np.isin(places, pending.get(name, []))]
        yield at_most(shared, self.state.budget_left)
        if others_present:
            pending = {name: tallies[name].not_only_by(person, places) for name, places in pending.items()}
        yield pending

    def progress(self) -> Progress:
        """Say how far the audit has come. That moves once in BATCH answers, and when a round ends."""
        if len(self.state.entries) - self.batch >= BATCH:
            self.plan()
        self.pending()
        return self._progress

    def think_ahead(self) -> None:
        """Work out the next training round in the background, while this one's last clip is looked at."""
        pending = self.pending()
        if self.is_training and pending and all(len(places) == 1 for places in pending.values()):
            self._scorer.prefetch(self.state, {name: int(places[0]) for name, places in pending.items()})
