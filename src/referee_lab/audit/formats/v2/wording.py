"""Format 2's statement and what it leaves unsaid, word for word, and which warnings it gives."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from referee_lab.audit.formats.v1.tables import Row
from referee_lab.audit.formats.v1.wording import at_most
from referee_lab.audit.formats.v2.draw import ReplayedQuestion
from referee_lab.audit.formats.v2.stored import StoredSettings, StoredSubject

_FEW, _USELESS_BELOW = 10, 0.6


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def unanswered(result: Row) -> int:
    return int(result["open"] - result["cannot_tell"])


def _clause(result: Row, unit: str) -> str:
    if not (covered := result["clips"] - unanswered(result)):
        return f"no {unit} has been decided yet"
    out_of = f" (out of {result['clips']:,})" if unanswered(result) else ""
    if not result["accepted"]:
        return f"the judge was asked about {_counted(covered, unit)}{out_of}, and none was accepted"
    clause = (
        f"at most {at_most(result['error_bound'])} of the {_counted(covered, unit)}{out_of} that were "
        "accepted or put to the judge have an answer that the judge would not give"
    )
    if result["default_missed"]:
        limit = f"1/3 of all the {unit}s that it would fail, or 2% of all {result['clips']:,} if that is more"
    elif result["max_missed"] is not None and result["missed_bound"] is not None:
        limit = f"{at_most(result['missed_bound'])} of all the {unit}s that it would fail"
    else:
        return clause
    return f"{clause}, and the accepted {unit}s that wrongly pass are at most {limit}"


def _sentence(text: str, results: Sequence[Row], settings: StoredSettings) -> str:
    if any(result["accepted"] for result in results):
        return f"With {100 * settings.confidence:.6g}% confidence, {text}."
    return f"{text[0].upper()}{text[1:]}."


def promises(results: Sequence[Row], settings: StoredSettings) -> list[str]:
    pairs = zip(results, settings.questions, strict=True)
    return [_sentence(_clause(result, check.per), [result], settings) for result, check in pairs]


def statement(results: Sequence[Row], settings: StoredSettings) -> str:
    if not results:
        return "Every check is a measurement, so no judge was asked and nothing needs certifying."
    if all(unanswered(result) == result["clips"] for result in results):
        return "No clip has been decided yet, so nothing is certified."
    clauses = [
        (f'for "{check.name}", ' if len(results) > 1 else "") + _clause(result, check.per)
        for result, check in zip(results, settings.questions, strict=True)
    ]
    return _sentence("; ".join(clauses), results, settings)


def unsaid(results: Sequence[Row], settings: StoredSettings, seed_chosen: bool) -> Iterator[str]:
    if settings.measures:
        yield "A measured check is a threshold on a measurement. It is outside the certificate."
    if not results:
        return
    yield "The judge's answer counts as right. Nothing is promised about the judge's own mistakes."
    if settings.second_looks:
        yield (
            "The judge is people with second looks: a drawn answer that differs from the referee's is asked "
            "again, and the majority of up to three answers stands."
        )
    yield "It is about this footage as a whole: not about any one episode or group, nor about later footage."
    yield "An episode that passes may still hold a failing clip. How many do so has no bound."
    if seed_chosen:
        yield "The draw's seed was chosen. The promises hold only if no other seed was tried first."
    for result in results:
        about, accepted = f'"{result["name"]}": ' if len(results) > 1 else "", result["accepted"]
        if accepted and result["accepted_error_bound"] is not None:
            bound = at_most(result["accepted_error_bound"])
            yield f"{about}Among the {_counted(accepted, 'accepted clip')} alone, up to {bound} may be wrong."
        if accepted and result["max_missed"] is None and not result["default_missed"]:
            bound = at_most(1.0 if result["missed_bound"] is None else result["missed_bound"])
            yield f"{about}Up to {bound} of the failing clips may have passed. `max_missed` limits that."
        if unanswered(result):
            escalated = ", whatever `escalate_to` said" if result["escalated"] else ""
            clips = _counted(unanswered(result), "open clip")
            yield f"{about}Nothing is promised about the {clips} that the judge has not answered{escalated}."
        if result["cannot_tell"]:
            clips = _counted(result["cannot_tell"], "clip")
            yield (
                f"{about}The judge could not tell for {clips} put to it. "
                "Such a clip is open, and is not good."
            )


def audit_warning_kinds(subject: StoredSubject, certificate: Row) -> list[str]:
    results, groups = certificate["checks"], certificate["groups"][1:]
    has_ended = certificate["status"] != "waiting"
    thin = (row["drawn"] < _FEW and row["good_hours_low"] < row["good_hours_high"] for row in groups)
    causes = {
        "budget": has_ended and any(map(unanswered, results)),
        "unconfirmed": has_ended and certificate["episodes"]["unconfirmed_drops"],
        "attempts": len(certificate["attempts"]) > 1,
        "group": any(row["bears_errors"] for row in groups),
        "few-answers": any(thin) and results,
        "rig": subject.rig_changes,
        "outside": subject.outside,
        "no-task": subject.without_task,
    }
    return [kind for kind, cause in causes.items() if cause]


def check_warning_kinds(replayed: ReplayedQuestion, result: Row, learns: bool) -> list[str]:
    attempt, verdicts, readable = replayed.attempt, replayed.verdicts, replayed.attempt.answers >= 0
    sample, wrong = replayed.bounds.drawn & (verdicts >= 0) & readable, verdicts != attempt.answers
    errors, right = attempt.scores[sample & wrong], attempt.scores[sample & ~wrong]
    no_scores = readable.sum() > 1 and np.ptp(attempt.scores[readable]) == 0
    useless = (
        min(len(errors), len(right)) >= _FEW
        and not no_scores
        and mannwhitneyu(errors, right).statistic / len(errors) / len(right) < _USELESS_BELOW
    )
    causes = {
        "no-scores": no_scores,
        "useless-scores": useless,
        "unreadable": result["unreadable"] and not learns,
        "cannot-tell": result["cannot_tell"],
        "people": result["agreement"]["differing"] > result["max_error"] * result["agreement"]["shared"],
        "disputed": result["disputed"] and result["dispute_cost"],
    }
    return [kind for kind, cause in causes.items() if cause]
