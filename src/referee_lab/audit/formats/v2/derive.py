"""Deriving a format 2 audit's certificate and tables again from its evidence."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from referee_lab.audit.formats.v1.derive import arrays_in, untrained_arrays
from referee_lab.audit.formats.v1.stored import StoredItems
from referee_lab.audit.formats.v1.tables import DECISIONS, GROUPS, Row
from referee_lab.audit.formats.v2 import wording
from referee_lab.audit.formats.v2.decisions import ESCALATION, STRETCHES, Decided, by_judge, by_measure
from referee_lab.audit.formats.v2.draw import (
    ReplayedQuestion,
    Tally,
    dispute_cost,
    paid_places,
    questions_of,
    replay_draw,
)
from referee_lab.audit.formats.v2.episodes import EPISODES, Episodes
from referee_lab.audit.formats.v2.stored import (
    StoredAttempt,
    StoredMeasure,
    StoredMeasurements,
    StoredSubject,
    StoredTerms,
    StoredTimeline,
)
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import Entry, read_ledger
from referee_lab.audit.store.replay import Replay, Table
from referee_lab.audit.store.upgrades import attempt_in_format_2
from referee_lab.storage.files import read_json


class Draws:
    """Every attempt of a folder, replayed."""

    def __init__(self, folder: AuditFolder) -> None:
        stated = read_json(folder.certificate)
        self.subject = subject = StoredSubject(**stated["subject"])
        self.current = current = stated["checks"][0]["attempt"] if stated["checks"] else 0
        self.pool = {name: StoredItems(**items) for name, items in read_json(folder.pool).items()}
        self.entries = entries = read_ledger(folder.ledger)
        self.records = records = [
            StoredAttempt(**attempt_in_format_2(read_json(p))) for p in folder.attempts()
        ]
        self.problems: list[str] = []
        self.attempts: list[Row] = []
        if (
            subject.settings.questions
            and not len(records) <= current <= len(records) + subject.settings.learn
        ):
            self.problems.append(
                f"audit.json is about attempt {current}, but the folder holds {len(records)}"
            )
        questions = [self._replay(folder, number) for number in range(1, len(records) + 1)]
        if 0 < current <= len(records):
            self.questions = questions[current - 1]
        else:
            self.questions = replay_draw(subject, untrained_arrays(self.pool), entries, len(entries))[0]

    def _replay(self, folder: AuditFolder, number: int) -> list[ReplayedQuestion]:
        record, later = self.records[number - 1], self.records[number:]
        arrays = arrays_in(folder.attempt(number).with_suffix(".npz"))
        terms = self.subject if number == self.current else record
        known = self.entries[: later[0].ledger_lines] if later else self.entries
        draw_key = [record.seed, *record.seed_mixed_with]
        replayed, queue_seed = replay_draw(terms, arrays, known, record.ledger_lines, draw_key)
        if (
            (queue_seed, number) != (record.queue_seed, record.number)
            or {terms.settings.seed, record.settings.seed} - {None, record.seed}
            or (record.seed_mixed_with != [record.settings.name, number] and record.format > 1)
            or terms.settings.second_looks != record.settings.second_looks
        ):
            self.problems.append(
                f"the draw of attempt {number} does not follow from its scores, promises and seed"
            )
        if number == self.current and any(
            arrays[f"{name}.contents"].astype(str).tolist() != items.contents
            for name, items in self.pool.items()
        ):
            self.problems.append(f"pool.json does not list the clips of attempt {number}")
        self.attempts.append(_attempt_result(record, replayed, known))
        return replayed


def replay_format_2(folder: AuditFolder) -> Replay:
    """Replay every attempt, and derive from the current one all that the folder states."""
    draws, escalations = Draws(folder), read_ledger(folder.escalated)
    subject, settings = draws.subject, draws.subject.settings
    timeline = StoredTimeline(**read_json(folder.timeline))
    checks = _decided(folder, draws, timeline, escalations)
    episodes, by_name = Episodes(timeline, checks, subject), {c.check.name: c for c in checks}
    results = [_check_result(replayed, by_name[replayed.check.name], draws) for replayed in draws.questions]
    answered = [entry.at for entry in draws.entries if not entry.inherited_from]
    last = draws.records[-1] if draws.records else None
    seed_chosen = bool(last and last.settings.seed is not None)
    certificate: Row = {
        "name": settings.name,
        "status": _status(draws, episodes, results),
        "date": answered[0] if answered else None,
        "updated": max(
            filter(None, [subject.began, last.at if last else None, *answered[-1:]]), default=None
        ),
        "seed": last.seed if last else None,
        "seed_chosen": seed_chosen,
        "statement": wording.statement(results, settings),
        "promises": wording.promises(results, settings),
        "unsaid": list(wording.unsaid(results, settings, seed_chosen)),
        "episodes": episodes.counts(),
        "checks": results,
        "measured": [_measure_result(c.check, c) for c in checks if isinstance(c.check, StoredMeasure)],
        "groups": episodes.group_rows(draws.questions),
        "attempts": draws.attempts,
        "cost": _cost(draws, len(escalations)),
    }
    kinds = wording.audit_warning_kinds(subject, certificate)
    for replayed, result in zip(draws.questions, results, strict=True):
        kinds += wording.check_warning_kinds(replayed, result, settings.learn)
    documents = {folder.certificate: certificate | {"warnings": [{"kind": kind} for kind in kinds]}}
    if certificate["status"] != "waiting":
        documents[folder.keep] = episodes.keep()
    elif folder.keep.exists():
        draws.problems.append("keep.json says what to keep, but the audit still waits")
    tables = [
        Table(folder.decisions, DECISIONS, itertools.chain(*(check.rows() for check in checks))),
        Table(folder.episodes, EPISODES, episodes.rows()),
        Table(folder.stretches, STRETCHES, itertools.chain(*(c.stretches(subject.groups) for c in checks))),
        Table(folder.groups, GROUPS, certificate["groups"]),
    ]
    return Replay(documents, tables, draws.problems)


def _decided(
    folder: AuditFolder, draws: Draws, timeline: StoredTimeline, escalations: Sequence[Entry]
) -> list[Decided]:
    """Return the checks' decisions, in the config's order."""
    subject, found = draws.subject, {}
    model = subject.escalate_to.identity if subject.escalate_to else ""
    for replayed in draws.questions:
        check, items = replayed.check, draws.pool[replayed.check.name]
        said = Tally(escalations, model, replayed.question, items.contents, check.answers).verdicts
        found[check.name, check.camera] = by_judge(replayed, items, said, timeline, subject.without_task)
    for camera in (StoredMeasurements(**stored) for stored in read_json(folder.measures)):
        for place, values in camera.values.items():
            measure = subject.settings.measures[place]
            found[measure.name, measure.camera] = by_measure(
                measure, camera.items, np.array(values), timeline
            )
    return [found[check.name, check.camera] for check in subject.settings.checks]


def _status(draws: Draws, episodes: Episodes, results: Sequence[Row]) -> str:
    settings = draws.subject.settings
    paid = len(paid_places(draws.entries, draws.subject.judge.identity))
    wants_more = any(replayed.wants_more for replayed in draws.questions) or (
        settings.confirm_drops and episodes.has_drop_to_confirm()
    )
    if draws.current > len(draws.records) or (
        wants_more and (settings.budget is None or paid < settings.budget)
    ):
        return "waiting"
    return "out_of_budget" if any(wording.unanswered(r) > r["escalated"] for r in results) else "done"


def _check_result(replayed: ReplayedQuestion, decided: Decided, draws: Draws) -> Row:
    check, _, tally, attempt, verdicts, bounds, _ = replayed
    asked = verdicts != UNASKED
    drawn, withdrawn = bounds.drawn & asked, int((attempt.seen & ~asked).sum())
    return {
        "name": check.name,
        "camera": check.camera,
        "attempt": draws.current,
        "clips": len(verdicts),
        "accepted": int(bounds.accepted.sum()),
        "judged": int((verdicts >= 0).sum()),
        "open": int(replayed.open.sum()),
        "failing": int(decided.fails.sum()),
        "max_error": attempt.promises.max_error,
        "max_missed": attempt.promises.max_missed,
        "default_missed": attempt.promises.default_missed,
        "confidence": draws.subject.settings.confidence,
        "error_bound": bounds.error_bound * (1 + withdrawn / max(1, int((bounds.accepted | asked).sum()))),
        "accepted_error_bound": bounds.accepted_error_bound,
        "missed_bound": bounds.missed_bound,
        "cut": bounds.cut,
        "cannot_tell": int((verdicts == NO_ANSWER).sum()),
        "escalated": int((decided.deciders == ESCALATION).sum()),
        "unreadable": int((attempt.answers == NO_ANSWER).sum()),
        "training": int(attempt.seen.sum()),
        "confirming": int((tally.confirming & ~attempt.seen).sum()),
        "drawn": int(drawn.sum()),
        "referee_error": float((verdicts != attempt.answers)[drawn].mean()) if drawn.any() else None,
        "disputed": int(tally.disputed.sum()),
        "dispute_cost": dispute_cost(replayed),
        "second_looks": int((tally.second != UNASKED).sum()),
        "overturned": int((tally.verdicts != tally.first).sum()),
        "slips": tally.slips,
        "agreement": tally.agreement,
    }


def _measure_result(check: StoredMeasure, decided: Decided) -> Row:
    return {
        "name": check.name,
        "camera": decided.items.cameras[0],
        "threshold": check.threshold,
        "clips": len(decided.fails),
        "failing": int(decided.fails.sum()),
    }


def _attempt_result(
    record: StoredAttempt, questions: Sequence[ReplayedQuestion], entries: Sequence[Entry]
) -> Row:
    referees = ["learned"] if record.settings.learn else []
    if record.referee:
        referees.append(record.referee.name)
    since = (entry for entry in entries[record.ledger_lines :] if entry.answer)
    return {
        "number": record.number,
        "at": record.at,
        "why": record.why,
        "seed": record.seed,
        "judge": record.judge.name,
        "referee": ", with ".join(referees),
        "answers": sum(entry.judge == record.judge.identity for entry in since),
        "accepted": sum(int(replayed.bounds.accepted.sum()) for replayed in questions),
        "error_bound": max(replayed.bounds.error_bound for replayed in questions),
    }


def _cost(draws: Draws, escalations: int) -> Row:
    subject, entries, records = draws.subject, draws.entries, draws.records
    opened = records[draws.current - 1].ledger_lines if 0 < draws.current <= len(records) else len(entries)
    kinds, met = Counter[str](), set[tuple[str, str]]()
    for place in paid_places(entries, subject.judge.identity):
        if (clip := (entries[place].question, entries[place].content)) in met:
            kinds["repeated"] += 1
        elif place < opened:
            kinds["earlier"] += 1
        else:
            kinds["confirming" if entries[place].purpose == "confirm" else "attempt"] += 1
        met.add(clip)
    sizes = {name: len(items.ids) for name, items in draws.pool.items()}
    uses: list[tuple[StoredTerms, Mapping[str, int]]] = [(record, record.clips) for record in records]
    uses.append((subject, sizes))
    scorings = {
        (terms.referee.identity, question): (clips[name], terms.referee.cost)
        for terms, clips in uses
        for name, question in questions_of(terms.settings.questions).items()
        if terms.referee
    }
    prices = {terms.judge.identity: terms.judge.cost for terms, _ in uses}
    bill = [*scorings.values(), *((len(paid_places(entries, judge)), prices[judge]) for judge in prices)]
    if subject.escalate_to:
        bill.append((escalations, subject.escalate_to.cost))
    priced = [calls * price for calls, price in bill if price is not None]
    everything, price = sum(sizes.values()), subject.judge.cost
    return {
        "referee_calls": sum(calls for calls, _ in scorings.values()),
        "judge_answers": kinds.total(),
        **{f"{kind}_answers": kinds[kind] for kind in ("earlier", "attempt", "repeated", "confirming")},
        "inherited_answers": sum(entry.inherited_from is not None for entry in entries),
        "escalation_calls": escalations,
        "all_answers": everything,
        "spent": round(sum(priced), 10) if priced else None,
        "judging_everything": None if price is None else round(everything * price, 10),
    }
