"""Everything that an audit reports, derived from its stored evidence alone."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from referee_lab.audit.items import Items, question_keys
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.results.decisions import AuditDecision, Decided
from referee_lab.audit.results.totals import GROUP_COLUMNS, EpisodeResult, Totals
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.attempts import AttemptRecord, read_scored
from referee_lab.audit.store.certificate import AttemptResult, AuditMetadata, Certificate, CheckResult, Cost
from referee_lab.audit.store.folder import FORMAT, AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers, answers_paid
from referee_lab.audit.store.ledger import Entry
from referee_lab.audit.wording import audit_cautions, check_cautions, statement, unsaid

Table = tuple[Path, Sequence[str], Iterator[Mapping[str, Any]]]


def check_result(state: CheckState, attempt: int, confidence: float, escalated: int = 0) -> CheckResult:
    standing, verdicts, answers = state.standing, state.tally.verdicts, state.attempt.answers
    drawn = standing.drawn & state.judged
    return CheckResult(
        name=state.check.name,
        attempt=attempt,
        clips=len(verdicts),
        accepted=int(standing.accepted.sum()),
        judged=int(state.judged.sum()),
        open=int(state.open.sum()),
        max_error=state.attempt.promises.max_error,
        max_missed=state.attempt.promises.max_missed,
        confidence=confidence,
        error_bound=standing.error_bound,
        accepted_error_bound=standing.accepted_error_bound,
        missed_bound=standing.missed_bound,
        cut=standing.cut,
        escalated=escalated,
        unreadable=int((answers == NO_ANSWER).sum()),
        cannot_tell=int((verdicts == NO_ANSWER).sum()),
        drawn=int(drawn.sum()),
        referee_error=float((verdicts != answers)[drawn].mean()) if drawn.any() else None,
        agreement=state.tally.agreement(),
    )


@dataclass(frozen=True)
class AuditResults:
    folder: AuditFolder
    subject: AuditMetadata
    pool: Mapping[str, Items]
    entries: Sequence[Entry]
    escalations: Sequence[Entry]
    openings: Sequence[AttemptRecord]
    attempt: int
    """One past the last opening while a referee is being learned."""
    states: Sequence[CheckState]

    @cached_property
    def decided(self) -> list[Decided]:
        model = self.subject.escalate_to.identity if self.subject.escalate_to else ""
        decided = []
        for state in self.states:
            items = self.pool[state.check.name]
            tally = JudgeAnswers(items.contents, state.check.answers, state.tally.question, model)
            for entry in self.escalations:
                tally.add(entry)
            decided.append(Decided(state, items, np.where(state.open, tally.verdicts, UNASKED)))
        return decided

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self.decided, self.subject)

    def tables(self) -> list[Table]:
        decisions = itertools.chain.from_iterable(one.rows() for one in self.decided)
        return [
            (self.folder.decisions, AuditDecision._fields, (row._asdict() for row in decisions)),
            (self.folder.episodes, EpisodeResult._fields, (row._asdict() for row in self._totals.episodes())),
            (self.folder.groups, GROUP_COLUMNS, map(asdict, self.certificate.groups)),
        ]

    @cached_property
    def certificate(self) -> Certificate:
        subject, settings = self.subject, self.subject.settings
        results = [
            check_result(one.state, self.attempt, settings.confidence, int((one.escalations >= 0).sum()))
            for one in self.decided
        ]
        waiting = self.attempt > len(self.openings) or any(len(s.standing.wanted) for s in self.states)
        unasked = any(result.accepted + result.judged < result.clips for result in results)
        groups, attempts = self._totals.groups(), [self._replay(opening) for opening in self.openings]
        warnings = list(audit_cautions(subject, groups, attempts, unasked and not waiting))
        for state, result in zip(self.states, results, strict=True):
            warnings += check_cautions(state, result, subject)
        return Certificate(
            format=FORMAT,
            name=settings.name,
            status="waiting" if waiting else "done",
            date=next((entry.at for entry in self.entries if not entry.inherited_from), None),
            seed=settings.seed,
            statement=statement(results, settings),
            unsaid=list(unsaid(results)),
            warnings=warnings,
            checks=results,
            groups=groups,
            attempts=attempts,
            cost=self._cost(),
            subject=subject,
        )

    def _replay(self, opening: AttemptRecord) -> AttemptResult:
        later = self.openings[opening.number :]
        entries, states = self.entries[: later[0].ledger_lines if later else None], self.states
        if opening.number != self.attempt:
            scored = read_scored(self.folder, opening)
            states = State(
                opening.settings, opening.judge.identity, scored, entries, opening.ledger_lines
            ).checks()
        referees = ["learned"] * opening.settings.learn + ([opening.referee.name] if opening.referee else [])
        return AttemptResult(
            number=opening.number,
            at=opening.at,
            why=opening.why,
            seed=opening.settings.seed,
            judge=opening.judge.name,
            referee=", with ".join(referees),
            answers=sum(entry.judge == opening.judge.identity for entry in entries[opening.ledger_lines :]),
            accepted=sum(int(state.standing.accepted.sum()) for state in states),
            error_bound=max(state.standing.error_bound for state in states),
        )

    def _cost(self) -> Cost:
        """Referees and judges that earlier attempts used were paid too."""
        subject = self.subject
        sizes = {name: len(items) for name, items in self.pool.items()}
        uses: list[tuple[AttemptRecord | AuditMetadata, Mapping[str, int]]] = [
            (one, one.clips) for one in self.openings
        ]
        uses.append((subject, sizes))
        scorings = {
            (use.referee.identity, question): (clips[name], use.referee.cost)
            for use, clips in uses
            for name, question in question_keys(use.settings.checks).items()
            if use.referee
        }
        prices = {use.judge.identity: use.judge.cost for use, _ in uses}
        bill = [*scorings.values(), *((answers_paid(self.entries, judge), prices[judge]) for judge in prices)]
        if subject.escalate_to:
            bill.append((len(self.escalations), subject.escalate_to.cost))
        priced = [calls * price for calls, price in bill if price is not None]
        everything = sum(sizes.values())
        return Cost(
            referee_calls=sum(calls for calls, _ in scorings.values()),
            judge_answers=answers_paid(self.entries, subject.judge.identity),
            inherited_answers=sum(entry.inherited_from is not None for entry in self.entries),
            escalation_calls=len(self.escalations),
            all_answers=everything,
            spent=round(sum(priced), 10) if priced else None,
            judging_everything=None
            if subject.judge.cost is None
            else round(everything * subject.judge.cost, 10),
        )
