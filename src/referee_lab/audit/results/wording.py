"""The certificate in plain sentences: what it says, and what it leaves unsaid.

`verify` compares them word for word, so a change to them is a new format.
"""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context

from referee_lab.audit.method.promises import DEFAULT_MISSED_FLOOR, DEFAULT_MISSED_SHARE
from referee_lab.audit.store.certificate import CheckResult, EpisodeCounts, KeptEpisodes
from referee_lab.config import Audit, Check
from referee_lab.messages.plurals import counted


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def rounded_up(share: float) -> str:
    """Write a bound as a percentage of three digits, rounded up."""
    return percent(float(Context(3, ROUND_CEILING).create_decimal(f"{share:.12f}")))


def _clause(result: CheckResult, check: Check) -> str:
    """Say what holds of one question, and of which clips."""
    unit, covered = check.per, result.clips - result.unanswered
    if not covered:
        return f"no {unit} has been decided yet"
    out_of = f" (out of {result.clips:,})" if result.unanswered else ""
    if not result.accepted:
        if result.unanswered or result.unsettled:
            return f"nothing is certified yet, and the judge has seen {counted(covered, unit)}{out_of}"
        return f"the judge has seen all {counted(covered, unit)}, so no answer rests on the referee"
    clause = (
        f"at most {rounded_up(result.error_bound)} of the {counted(covered, unit)}{out_of} that were "
        "accepted or put to the judge have an answer that the judge would not give"
    )
    if result.default_missed:
        limit = (
            f"{DEFAULT_MISSED_SHARE} of all the {unit}s that it would fail, or "
            f"{percent(DEFAULT_MISSED_FLOOR)} of all {result.clips:,} if that is more"
        )
    elif result.max_missed is not None and result.missed_bound is not None:
        limit = f"{rounded_up(result.missed_bound)} of all the {unit}s that it would fail"
    else:
        return clause
    return f"{clause}, and the accepted {unit}s that wrongly pass are at most {limit}"


def _sentence(clauses: Sequence[str], confidence: float | None) -> str:
    text = "; ".join(clauses)
    return (
        f"With {percent(confidence)} confidence, {text}." if confidence else f"{text[0].upper()}{text[1:]}."
    )


def promises(results: Sequence[CheckResult], settings: Audit) -> list[str]:
    """Give each question's part of the statement as a sentence."""
    return [
        _sentence([_clause(result, check)], settings.confidence if result.accepted else None)
        for result, check in zip(results, settings.questions, strict=True)
    ]


def kept_clause(kept: KeptEpisodes) -> str:
    """Say what holds of the episodes that pass."""
    if not kept.kept:
        return "no episode passes"
    passing = "the 1 episode that passes" if kept.kept == 1 else f"the {kept.kept:,} episodes that pass"
    share = f"at most {rounded_up(kept.bad_bound)}" if kept.bad_bound else "none"
    return f"{share} of {passing} would fail if the judge saw them whole"


def statement(results: Sequence[CheckResult], kept: KeptEpisodes | None, settings: Audit) -> str:
    """Write what the audit certifies, as one sentence."""
    if not results:
        return "Every check is a measurement, so no judge was asked and nothing needs certifying."
    if all(result.unanswered == result.clips for result in results):
        return "No clip has been decided yet, so nothing is certified."
    clauses = [_clause(result, check) for result, check in zip(results, settings.questions, strict=True)]
    if len(results) > 1:
        clauses = [f'for "{result.name}", {clause}' for result, clause in zip(results, clauses, strict=True)]
    if kept and kept.kept and kept.bad_bound < 1:
        clauses.append(kept_clause(kept))
    return _sentence(clauses, settings.confidence if any(result.accepted for result in results) else None)


def unsaid(
    results: Sequence[CheckResult],
    episodes: EpisodeCounts,
    kept: KeptEpisodes | None,
    settings: Audit,
    seed_chosen: bool,
) -> Iterator[str]:
    """Yield a sentence for each thing that the certificate does not promise."""
    if settings.measures:
        yield "A measured check is a threshold on a measurement. It is outside the certificate."
    if not results:
        return
    yield "The judge's answer counts as right. Nothing is promised about the judge's own mistakes."
    if settings.second_looks:
        yield (
            "The judge is people with second looks: a first answer that differs from the referee's is asked "
            "again, and the majority of up to three answers stands."
        )
    yield "It is about this footage as a whole: not about any one episode or group, nor about later footage."
    if kept:
        yield "The bound on episodes covers those that pass whole, and no trimmed, split or overridden one."
        if escalated := episodes.passing - kept.kept:
            yield f"It leaves out the {counted(escalated, 'episode')} that only `escalate_to` lets pass."
    else:
        yield "An episode that passes may still hold a failing clip. `max_bad_episodes` bounds how many do."
    yield "The interval of good hours is approximate, and no part of the promise."
    if seed_chosen:
        yield "The draw's seed was chosen. The promises hold only if no other seed was tried first."
    for result in results:
        yield from _unsaid_of(result, f'"{result.name}": ' if len(results) > 1 else "")


def _unsaid_of(result: CheckResult, about: str) -> Iterator[str]:
    if result.accepted and result.accepted_error_bound is not None:
        bound = rounded_up(result.accepted_error_bound)
        accepted = counted(result.accepted, "accepted clip")
        yield f"{about}Among the {accepted} alone, up to {bound} may be wrong."
    if result.accepted and result.max_missed is None and not result.default_missed:
        bound = rounded_up(1.0 if result.missed_bound is None else result.missed_bound)
        yield f"{about}Up to {bound} of the failing clips may have passed. `max_missed` limits that."
    if result.unanswered:
        escalated = ", whatever `escalate_to` said" if result.escalated else ""
        unanswered = counted(result.unanswered, "open clip")
        yield f"{about}Nothing is promised about the {unanswered} that the judge has not answered{escalated}."
    if result.unsettled:
        unsettled = counted(result.unsettled, "clip")
        yield f"{about}Another look is owed at {unsettled}. Such a clip is open, and is not good."
    if result.cannot_tell:
        unsure = counted(result.cannot_tell, "clip")
        yield f"{about}The judge could not tell for {unsure} put to it. Such a clip is open, and is not good."
