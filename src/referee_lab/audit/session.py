"""An open audit, as four steps: prepare the pools, choose the next clips, record answers, derive results."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from referee_lab.audit.formats.opening import EarlierFormat
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.wanted_file import WantedFile
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.results.decisions import AuditDecision
from referee_lab.audit.results.derive import AuditResults, StoredEvidence
from referee_lab.audit.results.write import write_results
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.steps.choose import Chooser
from referee_lab.audit.steps.derive import derive_results
from referee_lab.audit.steps.examples import write_examples
from referee_lab.audit.steps.prepare import prepare
from referee_lab.audit.steps.progress import Progress
from referee_lab.audit.steps.record import WANTED_FILE_NAME, Recorder
from referee_lab.audit.steps.scoring import Scorer
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import PEOPLE, Ledger
from referee_lab.audit.wanted import Answer, Wanted, by_clip
from referee_lab.footage.clips.clip import Clip, ClipFolder


class AuditSession:
    """An open audit: it picks the clips to judge, and records the answers.

    Use it in a `with` block, which holds the folder's lock, and from one thread at a time.
    """

    def __init__(self, audit_input: AuditInput) -> None:
        self.audit_input, self.settings, self.folder = (
            audit_input,
            audit_input.settings,
            AuditFolder(audit_input.root),
        )
        prepared = prepare(audit_input)
        self._footage, self._decider, self.pools = prepared.footage, prepared.decider, prepared.footage.pools
        self._scorer = Scorer(self._decider.subject, self.pools, prepared.earlier)
        self._wanted_file = WantedFile(self.folder, audit_input.judge, audit_input.catalogue, self.pools)
        self._lock = self.folder.claim()
        try:
            ledger, self._escalations = Ledger(self.folder.ledger), Ledger(self.folder.escalated)
            self._chooser = Chooser(self.folder, self._decider, self._scorer, ledger.entries)
            self._recorder = Recorder(
                ledger, self._chooser, self._decider.lists.pool, audit_input.judge, audit_input.audits
            )
            self._earlier_format = EarlierFormat(self.folder, self.state.tallies)
            if self._chooser.is_training:
                self._recorder.inherit(prepared.earlier)
            self._take_wanted_file()
        except BaseException:
            self._lock.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scorer.close()
        self._lock.release()

    @property
    def state(self) -> State:
        return self._chooser.state

    def states(self) -> Sequence[CheckState]:
        """Return each question's state. A later correction of the answers so far is then a dispute."""
        return self._chooser.plan().states

    def wanted(self, person: str | None = None, others_present: bool = False) -> Iterator[Wanted]:
        """Give the rest of this round. A named person first gets the others' clips that `overlap` picks.

        With `others_present`, a further look at a clip that only this person has seen is left to them.
        """
        if person and self.audit_input.judge.identity == PEOPLE:
            for part in self._chooser.pending_for(self._recorder.roster.find(person) or "", others_present):
                yield from by_clip(part, self.pools)
        else:
            yield from by_clip(self._chooser.pending(), self.pools)

    def progress(self) -> Progress:
        """Say how far the audit has come. That moves once in a batch of answers, and when a round ends."""
        return self._chooser.progress()

    def think_ahead(self) -> None:
        """Work out the next training round in the background, while this one's last clip is looked at."""
        self._chooser.think_ahead()

    def record(
        self, answers: Sequence[Answer], by: str | None = None, correction: bool | None = None
    ) -> None:
        """Write answers through to the disk.

        A `correction` is the clip's final answer, and anything else is a new look. Where the caller cannot
        say, another answer to a clip that is not wanted again is a correction.
        """
        judge = self.audit_input.judge
        name = self._recorder.roster.enrol(by) if by and judge.identity == PEOPLE else judge.name
        self._recorder.record(answers, name, correction)

    def follow_file(self, file: Mapping[str, Mapping[int, str]]) -> None:
        """Align the ledger with a judge's file: a changed row corrects, and a missing one withdraws."""
        self._recorder.follow_file(file)

    def _take_wanted_file(self) -> None:
        def take(answers: Sequence[Answer]) -> None:
            if answers and not self._chooser.is_training:
                self._chooser.pending()  # The round says what each answer was asked for.
            self._recorder.record(answers, WANTED_FILE_NAME, correction=None)

        self._wanted_file.take(self.state.tallies, take)

    def people(self) -> list[str]:
        """List the names of those who have answered in any audit of this study."""
        return self._recorder.roster.names()

    def answered_by(self, person: str) -> list[Answer]:
        """List the clips that a person has answered, oldest first: for going back, and for "can't tell"."""
        return self._recorder.answered_by(self._recorder.roster.find(person) or "")

    def corrections(self, person: str) -> list[tuple[Answer, bool]]:
        """List the corrections that stand, each with whether this person made it."""
        own = self._recorder.roster.find(person)
        return [(answer, by == own) for answer, by in self._recorder.corrections()]

    def open_clips(self) -> Iterator[Wanted]:
        """Give the open clips that `escalate_to` has not answered, once the judge is done."""
        if self.audit_input.escalate_to and not self._chooser.pending():
            results = self.results()
            unasked = {
                state.check.name: np.flatnonzero(
                    state.open & (results.escalations[state.check.name] == UNASKED)
                )
                for state in results.states
            }
            yield from by_clip(unasked, self.pools)

    def record_escalated(self, answers: Sequence[Answer]) -> None:
        """Write what `escalate_to` said of open clips through to the disk."""
        if model := self.audit_input.escalate_to:
            self._escalations.append([self._recorder.entry(answer, model, model.name) for answer in answers])

    def clip_of(self, decision: AuditDecision) -> tuple[Clip, ClipFolder]:
        """Find the clip of any row of decisions.csv, with the folder that has its keyframes."""
        return self._footage.clip(decision.id, decision.end)

    def results(self) -> AuditResults:
        """Derive the tables and the certificate that the answers so far support, and write nothing."""
        chooser, plan = self._chooser, self._chooser.plan()
        ledgers = chooser.state.entries, self._escalations.entries
        evidence = StoredEvidence(self.folder, *ledgers, chooser.records, chooser.attempt)
        return derive_results(evidence, self._decider, None if chooser.is_training else plan)

    def write(self) -> Certificate:
        """Write every output but the report and the seal."""
        self._take_wanted_file()
        results = self.results()
        if sealed := self._earlier_format.sealed_result(results, needs_spans=self.audit_input.trim):
            return sealed
        self._wanted_file.write(self._chooser.pending(), self.state.tallies)
        write_examples(self.folder, self.pools, self.state.tallies)
        write_results(results)
        return results.certificate
