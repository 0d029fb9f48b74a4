"""Everything that an audit reports, derived from its stored evidence alone."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from referee_lab.audit.items import question_keys
from referee_lab.audit.method.ranking import Positions
from referee_lab.audit.results import wording
from referee_lab.audit.results.checks import measure_result
from referee_lab.audit.results.decisions import AuditDecision, Decided, Decider, FailedSpan
from referee_lab.audit.results.episodes import VERDICTS, EpisodeResult, EpisodeTable
from referee_lab.audit.results.hours import GROUP_COLUMNS, group_hours
from referee_lab.audit.results.questions import check_result, dispute_cost
from referee_lab.audit.results.warnings import audit_warnings, check_warnings
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.attempts import AttemptRecord, read_scored
from referee_lab.audit.store.certificate import (
    AttemptResult,
    AuditMetadata,
    Certificate,
    CheckResult,
    Cost,
    KeptEpisodes,
)
from referee_lab.audit.store.folder import FORMAT, AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers, paid_entries
from referee_lab.audit.store.ledger import WITHDRAWN, Entry
from referee_lab.audit.store.replay import Table
from referee_lab.config.checks import MeasuredCheck
from referee_lab.storage.records import as_row


def _columns(kind: type[Any]) -> list[str]:
    return [field.name for field in fields(kind)]


@dataclass(frozen=True)
class StoredEvidence:
    """An audit's folder, with its ledgers and its attempts as they were read."""

    folder: AuditFolder
    entries: Sequence[Entry]
    escalation_entries: Sequence[Entry]
    records: Sequence[AttemptRecord]
    attempt: int
    """The current one's number: one past the last record during training, and 0 with no question."""


@dataclass(frozen=True)
class AuditResults:
    """An audit's tables and certificate."""

    evidence: StoredEvidence
    decider: Decider
    states: Sequence[CheckState]
    is_waiting: bool
    kept_episodes: KeptEpisodes | None

    @property
    def folder(self) -> AuditFolder:
        return self.evidence.folder

    @property
    def subject(self) -> AuditMetadata:
        return self.decider.subject

    @cached_property
    def escalations(self) -> dict[str, Positions]:
        """What `escalate_to` said, by question."""
        model, said = self.subject.escalate_to, {}
        for state in self.states:
            contents = self.decider.lists.pool[state.check.name].contents
            tally = JudgeAnswers(
                contents, state.check.answers, state.tally.question, model.identity if model else ""
            )
            for entry in self.evidence.escalation_entries:
                tally.add(entry)
            said[state.check.name] = tally.judgements
        return said

    @cached_property
    def decided(self) -> list[Decided]:
        return self.decider.decide(self.states, self.escalations)

    @cached_property
    def episode_table(self) -> EpisodeTable:
        return EpisodeTable(self.decider.lists.timeline, self.decided, self.subject)

    def tables(self) -> list[Table]:
        """Give each CSV file's path, columns and rows."""
        decisions = itertools.chain.from_iterable(check.rows() for check in self.decided)
        return [
            Table(self.folder.decisions, _columns(AuditDecision), map(as_row, decisions)),
            Table(self.folder.episodes, _columns(EpisodeResult), map(as_row, self.episode_table.rows())),
            Table(self.folder.stretches, _columns(FailedSpan), map(as_row, self.episode_table.stretches)),
            Table(self.folder.groups, GROUP_COLUMNS, map(as_row, self.certificate.groups)),
        ]

    def lists_of_kept(self) -> dict[Path, Any]:
        """Give the content of keep.json and verdicts.json. An audit that waits has nothing to say yet."""
        if self.certificate.status == "waiting":
            return {}
        return {
            self.folder.keep: self.episode_table.listing.keep().model_dump(mode="json"),
            self.folder.verdicts: VERDICTS.dump_python(self.episode_table.by_clips, mode="json"),
        }

    @cached_property
    def certificate(self) -> Certificate:
        subject, settings, timeline = self.subject, self.subject.settings, self.decider.lists.timeline
        results = [self._check_result(state) for state in self.states]
        status, episodes = self._status(results), self.episode_table.counts()
        groups = group_hours(timeline, self.decided, self.states, self.episode_table.verdicts, subject)
        attempts = [self._replay(record) for record in self.evidence.records]
        warnings = list(audit_warnings(subject, status, results, episodes, groups, len(attempts)))
        for state, result in zip(self.states, results, strict=True):
            warnings += check_warnings(state, result, subject)
        answered = [entry.at for entry in self.evidence.entries if not entry.inherited_from]
        last = self.evidence.records[-1] if self.evidence.records else None
        seed_chosen = bool(last and last.settings.seed is not None)
        return Certificate(
            format=FORMAT,
            name=settings.name,
            status=status,
            date=answered[0] if answered else None,
            updated=max(
                filter(None, [subject.began, last.at if last else None, *answered[-1:]]), default=None
            ),
            seed=last.seed if last else None,
            seed_chosen=seed_chosen,
            statement=wording.statement(results, self.kept_episodes, settings),
            promises=wording.promises(results, settings),
            unsaid=list(wording.unsaid(results, episodes, self.kept_episodes, settings, seed_chosen)),
            warnings=warnings,
            episodes=episodes,
            kept_episodes=self.kept_episodes,
            checks=results,
            measured=[measure_result(d.check, d) for d in self.decided if isinstance(d.check, MeasuredCheck)],
            groups=groups,
            attempts=attempts,
            cost=self._cost(),
            subject=subject,
        )

    def _check_result(self, state: CheckState) -> CheckResult:
        confidence, escalations = self.subject.settings.confidence, self.escalations[state.check.name]
        result = check_result(state, self.evidence.attempt, confidence, escalations)
        return result.model_copy(update={"dispute_cost": dispute_cost(state)})

    def _status(self, results: Sequence[CheckResult]) -> Literal["done", "waiting", "out_of_budget"]:
        if self.is_waiting:
            return "waiting"
        kept, promised = self.kept_episodes, self.subject.settings.max_bad_episodes
        is_short = any(result.lacking for result in results) or (
            kept and promised and kept.bad_bound > promised
        )
        return "out_of_budget" if is_short else "done"

    def _replay(self, record: AttemptRecord) -> AttemptResult:
        later = self.evidence.records[record.number :]
        entries, states = self.evidence.entries[: later[0].ledger_lines if later else None], self.states
        if record.number != self.evidence.attempt:
            frozen = record.settings, record.judge.identity, read_scored(self.folder, record)
            states = State(*frozen, entries, record.ledger_lines, record.draw_key).checks()
        referees = ["learned"] if record.settings.learn else []
        if record.referee:
            referees.append(record.referee.name)
        since = (entry for entry in entries[record.ledger_lines :] if entry.answer != WITHDRAWN)
        return AttemptResult(
            number=record.number,
            at=record.at,
            why=record.why,
            seed=record.seed,
            judge=record.judge.name,
            referee=", with ".join(referees),
            answers=sum(entry.judge == record.judge.identity for entry in since),
            accepted=sum(int(state.standing.accepted.sum()) for state in states),
            error_bound=max(state.standing.error_bound for state in states),
        )

    def _kinds_of_answer(self) -> Counter[str]:
        """Count the judge's paid answers by what they were for."""
        is_open = 0 < self.evidence.attempt <= len(self.evidence.records)
        opened = (
            self.evidence.records[self.evidence.attempt - 1].ledger_lines
            if is_open
            else len(self.evidence.entries)
        )
        kinds, met = Counter[str](), set[tuple[str, str]]()
        for place in sorted(paid_entries(self.evidence.entries, self.subject.judge.identity)):
            entry = self.evidence.entries[place]
            if (clip := (entry.question, entry.content)) in met:
                kinds["repeated"] += 1
            elif place < opened:
                kinds["earlier"] += 1
            else:
                kinds[entry.purpose] += 1
            met.add(clip)
        return kinds

    def _cost(self) -> Cost:
        """Add up the calls. Referees and judges that earlier attempts used were paid too."""
        subject, kinds = self.subject, self._kinds_of_answer()
        sizes = {name: len(items) for name, items in self.decider.lists.pool.items()}
        uses: list[tuple[AttemptRecord | AuditMetadata, Mapping[str, int]]] = [
            (record, record.clips) for record in self.evidence.records
        ]
        uses.append((subject, sizes))
        scorings = {
            (use.referee.identity, question): (clips[name], use.referee.cost)
            for use, clips in uses
            for name, question in question_keys(use.settings.questions).items()
            if use.referee
        }
        prices = {use.judge.identity: use.judge.cost for use, _ in uses}
        bill = [
            *scorings.values(),
            *((len(paid_entries(self.evidence.entries, judge)), prices[judge]) for judge in prices),
        ]
        if subject.escalate_to:
            bill.append((len(self.evidence.escalation_entries), subject.escalate_to.cost))
        priced = [calls * price for calls, price in bill if price is not None]
        everything, price = sum(sizes.values()), subject.judge.cost
        return Cost(
            referee_calls=sum(calls for calls, _ in scorings.values()),
            judge_answers=kinds.total(),
            earlier_answers=kinds["earlier"],
            attempt_answers=kinds["first"],
            repeated_answers=kinds["repeated"],
            confirming_answers=kinds["confirm"],
            watching_answers=kinds["watch"],
            inherited_answers=sum(entry.inherited_from is not None for entry in self.evidence.entries),
            escalation_calls=len(self.evidence.escalation_entries),
            all_answers=everything,
            spent=round(sum(priced), 10) if priced else None,
            judging_everything=None if price is None else round(everything * price, 10),
        )
