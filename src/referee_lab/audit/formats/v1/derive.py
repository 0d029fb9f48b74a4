"""Deriving a format 1 audit's certificate and tables again from its evidence."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.formats.v1 import tables, wording
from referee_lab.audit.formats.v1.draw import (
    ReplayedCheck,
    ledger_verdicts,
    paid_for,
    questions_of,
    replay_draw,
)
from referee_lab.audit.formats.v1.stored import StoredAttempt, StoredItems, StoredSubject, StoredTerms
from referee_lab.audit.formats.v1.tables import FinalAnswers, Row
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.ledger import Entry, read_ledger
from referee_lab.audit.store.replay import Replay, Table
from referee_lab.storage.files import read_json


def replay_format_1(folder: AuditFolder) -> Replay:
    """Replay every attempt, and derive from the current one all that the folder states."""
    stated = read_json(folder.certificate)
    subject, current = StoredSubject(**stated["subject"]), stated["checks"][0]["attempt"]
    pool = {name: StoredItems(**items) for name, items in read_json(folder.pool).items()}
    entries, escalations = read_ledger(folder.ledger), read_ledger(folder.escalated)
    records = [StoredAttempt(**read_json(path)) for path in folder.attempts()]
    problems, attempts, checks = [], [], None
    if not len(records) <= current <= len(records) + subject.settings.learn:
        problems.append(f"audit.json is about attempt {current}, but the folder holds {len(records)}")
    for number, record in enumerate(records, start=1):
        arrays = arrays_in(folder.attempt(number).with_suffix(".npz"))
        terms = subject if number == current else record
        known = entries[: records[number].ledger_lines] if number < len(records) else entries
        replayed, queue_seed = replay_draw(terms, arrays, known, record.ledger_lines)
        if (queue_seed, terms.settings.seed, number) != (
            record.queue_seed,
            record.settings.seed,
            record.number,
        ):
            problems.append(
                f"the draw of attempt {number} does not follow from its scores, promises and seed"
            )
        if number == current:
            checks = replayed
            if any(arrays[f"{n}.contents"].astype(str).tolist() != i.contents for n, i in pool.items()):
                problems.append(f"pool.json does not list the clips of attempt {number}")
        attempts.append(_attempt_result(record, replayed, known))
    if checks is None:
        checks = replay_draw(subject, untrained_arrays(pool), entries, len(entries))[0]

    finals = [_final_answers(check, pool[check.check.name], subject, escalations) for check in checks]
    results = [_check_result(final, current, subject.settings.confidence) for final in finals]
    groups = tables.group_rows(finals, subject)
    waiting = current > len(records) or any(len(check.bounds.wanted) for check in checks)
    unasked = any(result["accepted"] + result["judged"] < result["clips"] for result in results)
    kinds = wording.audit_warning_kinds(subject, groups, len(attempts), unasked and not waiting)
    for check, result in zip(checks, results, strict=True):
        kinds += wording.check_warning_kinds(check, result, subject.settings.learn)
    certificate = {
        "name": subject.settings.name,
        "status": "waiting" if waiting else "done",
        "date": next((entry.at for entry in entries if not entry.inherited_from), None),
        "seed": subject.settings.seed,
        "statement": wording.statement(results, subject.settings),
        "unsaid": list(wording.unsaid(results)),
        "warnings": [{"kind": kind} for kind in kinds],
        "checks": results,
        "groups": groups,
        "attempts": attempts,
        "cost": _cost(subject, pool, records, entries, len(escalations)),
    }
    written = [
        Table(folder.decisions, tables.DECISIONS, itertools.chain(*map(tables.decision_rows, finals))),
        Table(folder.episodes, tables.EPISODES, tables.episode_rows(finals, subject)),
        Table(folder.groups, tables.GROUPS, groups),
    ]
    return Replay({folder.certificate: certificate}, written, problems)


def arrays_in(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path) as stored:
        return dict(stored)


def untrained_arrays(pool: Mapping[str, StoredItems]) -> dict[str, NDArray[Any]]:
    """Stand in for the scores of a referee that is still being learned."""
    arrays: dict[str, NDArray[Any]] = {}
    for name, items in pool.items():
        arrays[f"{name}.contents"] = np.array(items.contents)
        arrays[f"{name}.answers"] = np.full(len(items.ids), NO_ANSWER, np.intp)
        arrays[f"{name}.scores"] = np.ones(len(items.ids))
    return arrays


def _final_answers(
    replayed: ReplayedCheck, items: StoredItems, subject: StoredSubject, escalations: Sequence[Entry]
) -> FinalAnswers:
    model = subject.escalate_to.identity if subject.escalate_to else ""
    said = ledger_verdicts(escalations, model, replayed.question, items.contents, replayed.check.answers)
    return FinalAnswers(replayed, items, np.where(replayed.open, said.verdicts, UNASKED))


def _check_result(final: FinalAnswers, attempt: int, confidence: float) -> Row:
    check, _, ledger, frozen, bounds = final.replayed
    judged = ledger.verdicts != UNASKED
    drawn = bounds.drawn & judged
    return {
        "name": check.name,
        "attempt": attempt,
        "clips": len(judged),
        "accepted": int(bounds.accepted.sum()),
        "judged": int(judged.sum()),
        "open": int(final.replayed.open.sum()),
        "max_error": check.max_error,
        "max_missed": check.max_missed,
        "confidence": confidence,
        "error_bound": bounds.error_bound,
        "accepted_error_bound": bounds.accepted_error_bound,
        "missed_bound": bounds.missed_bound,
        "cut": bounds.cut,
        "escalated": int((final.escalations >= 0).sum()),
        "unreadable": int((frozen.answers == NO_ANSWER).sum()),
        "cannot_tell": int((ledger.verdicts == NO_ANSWER).sum()),
        "drawn": int(drawn.sum()),
        "referee_error": float((ledger.verdicts != frozen.answers)[drawn].mean()) if drawn.any() else None,
        "agreement": {"shared": ledger.shared, "differing": ledger.differing},
    }


def _attempt_result(record: StoredAttempt, checks: Sequence[ReplayedCheck], entries: Sequence[Entry]) -> Row:
    referees = ["learned"] if record.settings.learn else []
    if record.referee:
        referees.append(record.referee.name)
    return {
        "number": record.number,
        "at": record.at,
        "why": record.why,
        "seed": record.settings.seed,
        "judge": record.judge.name,
        "referee": ", with ".join(referees),
        "answers": sum(entry.judge == record.judge.identity for entry in entries[record.ledger_lines :]),
        "accepted": sum(int(check.bounds.accepted.sum()) for check in checks),
        "error_bound": max(check.bounds.error_bound for check in checks),
    }


def _cost(
    subject: StoredSubject,
    pool: Mapping[str, StoredItems],
    records: Sequence[StoredAttempt],
    entries: Sequence[Entry],
    escalations: int,
) -> Row:
    sizes = {name: len(items.ids) for name, items in pool.items()}
    uses: list[tuple[StoredTerms, Mapping[str, int]]] = [(record, record.clips) for record in records]
    uses.append((subject, sizes))
    scorings = {
        (terms.referee.identity, question): (clips[name], terms.referee.cost)
        for terms, clips in uses
        for name, question in questions_of(terms.settings.checks).items()
        if terms.referee
    }
    prices = {terms.judge.identity: terms.judge.cost for terms, _ in uses}
    bill = [*scorings.values(), *((paid_for(entries, judge), price) for judge, price in prices.items())]
    if subject.escalate_to:
        bill.append((escalations, subject.escalate_to.cost))
    priced = [calls * price for calls, price in bill if price is not None]
    everything, price = sum(sizes.values()), subject.judge.cost
    return {
        "referee_calls": sum(calls for calls, _ in scorings.values()),
        "judge_answers": paid_for(entries, subject.judge.identity),
        "inherited_answers": sum(entry.inherited_from is not None for entry in entries),
        "escalation_calls": escalations,
        "all_answers": everything,
        "spent": round(sum(priced), 10) if priced else None,
        "judging_everything": None if price is None else round(everything * price, 10),
    }
