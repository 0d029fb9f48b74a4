"""Format 1's statement and what it leaves unsaid, word for word, and which warnings it gives."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context

import numpy as np
from scipy.stats import rankdata

from referee_lab.audit.formats.v1.draw import ReplayedCheck
from referee_lab.audit.formats.v1.stored import StoredSettings, StoredSubject
from referee_lab.audit.formats.v1.tables import Row

_FEW, _USELESS_BELOW = 10, 0.6


def at_most(share: float) -> str:
    return f"{100 * float(Context(3, ROUND_CEILING).create_decimal(f'{share:.12f}')):.6g}%"


def statement(results: Sequence[Row], settings: StoredSettings) -> str:
    if not any(result["accepted"] or result["judged"] for result in results):
        return "No clip has been decided yet, so nothing is certified."
    clauses = []
    for result, check in zip(results, settings.checks, strict=True):
        decided = result["accepted"] + result["judged"]
        out_of = f" (out of {result['clips']:,})" if decided < result["clips"] else ""
        clause = (
            f"at most {at_most(result['error_bound'])} of the {decided:,} {check.per}s accepted or judged"
            f"{out_of} have an answer that the judge would not give"
        )
        if result["max_missed"] is not None and result["missed_bound"] is not None:
            clause += (
                f", and at most {at_most(result['missed_bound'])} of those that it would fail have passed"
            )
        clauses.append(f'for "{check.name}", {clause}' if len(results) > 1 else clause)
    return f"With {100 * settings.confidence:.6g}% confidence, {'; '.join(clauses)}."


def unsaid(results: Sequence[Row]) -> Iterator[str]:
    yield "The judge's answer counts as right. Nothing is promised about the judge's own mistakes."
    yield "It is about this footage as a whole: not about any one episode or group, nor about later footage."
    for result in results:
        about, accepted = f'"{result["name"]}": ' if len(results) > 1 else "", result["accepted"]
        if accepted and result["accepted_error_bound"] is not None:
            bound = at_most(result["accepted_error_bound"])
            yield f"{about}Among the {accepted:,} accepted clips alone, up to {bound} may be wrong."
        if accepted and result["max_missed"] is None:
            bound = at_most(1.0 if result["missed_bound"] is None else result["missed_bound"])
            yield f"{about}Up to {bound} of the failing clips may have passed. `max_missed` limits that."
        if result["open"]:
            count = result["escalated"]
            escalated = f", the {count:,} that were escalated included" if count else ""
            yield f"{about}{result['open']:,} open clips are outside the promise{escalated}."


def audit_warning_kinds(
    subject: StoredSubject, groups: Sequence[Row], attempts: int, out_of_budget: bool
) -> list[str]:
    thin = (row["drawn"] < _FEW and row["good_hours_low"] < row["good_hours_high"] for row in groups[1:])
    given = {
        "budget": out_of_budget,
        "attempts": attempts > 1,
        "group": any(row["bears_errors"] for row in groups[1:]),
        "few-answers": any(thin),
        "rig": subject.rig_changes,
        "outside": subject.outside,
        "no-task": subject.without_task,
    }
    return [kind for kind, cause in given.items() if cause]


def check_warning_kinds(replayed: ReplayedCheck, result: Row, learns: bool) -> list[str]:
    attempt, verdicts = replayed.attempt, replayed.ledger.verdicts
    sample, readable = replayed.bounds.drawn & (verdicts >= 0), attempt.answers >= 0
    counts = np.bincount(verdicts[sample], minlength=1)
    wrong = (verdicts != attempt.answers)[sample & readable]
    errors, right = int(wrong.sum()), int((~wrong).sum())
    ranks = rankdata(attempt.scores[sample & readable])[wrong].sum()
    no_scores = readable.sum() > 1 and np.ptp(attempt.scores[readable]) == 0
    useless = (
        min(errors, right) >= _FEW and (ranks - errors * (errors + 1) / 2) / errors / right < _USELESS_BELOW
    )
    given = {
        "commonest": counts.sum() >= _FEW and 1 - counts.max() / counts.sum() <= result["max_error"] + 1e-12,
        "no-scores": no_scores,
        "useless-scores": useless and not no_scores,
        "unreadable": result["unreadable"] and not learns,
        "cannot-tell": result["cannot_tell"],
        "people": replayed.ledger.differing > result["max_error"] * replayed.ledger.shared,
    }
    return [kind for kind, cause in given.items() if cause]
