"""Second looks: a drawn answer that differs from the referee's is asked again, and the majority stands.

The protocol is the judge whom the promises are about. A clip is unanswered until its protocol has ended.
Outside the draw one look stands, and the tests count a disagreement there as a dispute: an error that earns
no credit. So every test sees at least the errors that the protocol would find.
"""

from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Attempt, Bounds
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.ledger import Purpose

LOOKS_BETWEEN = 2
"""So many other clips come between two looks at one, where there are any to show."""
_RECENT_PER_CONTROL = 4


class Reviewed(NamedTuple):
    verdicts: Positions
    """UNASKED where a further look is owed."""
    bounds: Bounds
    wanted: Positions
    """The method's new clips, and then the further looks."""


def next_look(answers: JudgeAnswers, attempt: Attempt, position: int) -> Purpose:
    """Say what one more look at a clip that has been answered would be."""
    if _needs_third(answers, attempt)[position]:
        return "third"
    return "second" if _differs_once(answers, attempt)[position] else "control"


def _open_to_review(answers: JudgeAnswers, attempt: Attempt) -> Flags:
    """Flag the answers that a further look could change. A disputed one counts as an error in any case."""
    comparable = (answers.first != UNASKED) & (attempt.answers != NO_ANSWER)
    return np.asarray(comparable & ~attempt.seen & ~answers.disputed)


def _differs_once(answers: JudgeAnswers, attempt: Attempt) -> Flags:
    differs = (answers.first != attempt.answers) & (answers.second == UNASKED)
    return np.asarray(differs & _open_to_review(answers, attempt))


def _needs_third(answers: JudgeAnswers, attempt: Attempt) -> Flags:
    split = (answers.second != UNASKED) & (answers.second != answers.first) & (answers.third == UNASKED)
    return np.asarray(split & _open_to_review(answers, attempt))


def _in_some_draw(attempt: Attempt, asked: Flags) -> Flags:
    """Flag the answers that no unasked, less doubted clip precedes in the queue.

    Only those can lie in the unbroken start of a draw from the least doubted clips.
    """
    ranks = np.argsort(attempt.order)
    gaps = np.where((asked | attempt.seen)[attempt.queue], len(ranks), ranks[attempt.queue])
    reached = np.zeros_like(asked)
    reached[attempt.queue] = ranks[attempt.queue] < np.minimum.accumulate(gaps)
    return np.asarray(reached & asked & ~attempt.seen)


def review(answers: JudgeAnswers, attempt: Attempt, confirming: Flags) -> Reviewed:
    """Apply the protocol to the answers so far, and list what it and the method want next."""
    once, split = _differs_once(answers, attempt), _needs_third(answers, attempt)
    drawn = _in_some_draw(attempt, (answers.first != UNASKED) & ~confirming)

    def bounds_without(owed: Flags) -> tuple[Positions, Bounds]:
        verdicts = np.where(owed, UNASKED, answers.verdicts)
        disputed = answers.disputed | (once & ~owed)
        return verdicts, attempt.standing(verdicts, disputed, confirming=confirming & ~owed)

    owed = split | (once & drawn if attempt.budgeted else once)
    verdicts, bounds = bounds_without(owed)
    if not attempt.budgeted:
        # The size of this draw follows from its answers, so the method has to say which clips are in it.
        in_draw = np.isin(np.arange(len(once)), bounds.wanted if bounds.drawing else [])
        if (once & ~in_draw).any():
            verdicts, bounds = bounds_without(owed := split | (once & in_draw))
    new = bounds.wanted[~owed[bounds.wanted]]
    agreed = (
        drawn & _open_to_review(answers, attempt) & (answers.first == attempt.answers) & ~answers.controlled
    )
    seconds = int(((answers.second != UNASKED) & ~attempt.seen).sum() + (owed & once).sum())
    controls = seconds - int((answers.controlled & ~attempt.seen).sum())
    return Reviewed(
        verdicts, bounds, np.append(new, _in_blind_order(answers, owed, agreed, controls, len(new)))
    )


def _in_blind_order(
    answers: JudgeAnswers, owed: Flags, agreed: Flags, controls: int, before: int
) -> Positions:
    """Mix control looks in among those that are owed, the longest ago first.

    `before` new clips precede them.
    """
    last_seen, again = answers.last_seen, np.flatnonzero(owed)
    spare = np.flatnonzero(agreed)
    spare = spare[np.argsort(last_seen[spare])]
    if controls > 0:
        # They are spread over the same stretch of the work, so that a clip's age tells nothing.
        since = int((last_seen[spare] > last_seen[again].min(initial=answers.looks_taken)).sum())
        recent = spare[-max(since + 1, _RECENT_PER_CONTROL * controls) :]
        chosen = np.random.default_rng(answers.looks_taken).permutation(recent)[:controls]
        again, spare = np.append(again, chosen), spare[~np.isin(spare, chosen)]
    again = again[np.argsort(last_seen[again])]
    between = answers.looks_taken - last_seen[again] + before + np.arange(len(again))
    lacking = LOOKS_BETWEEN - int(between[owed[again]].min(initial=LOOKS_BETWEEN))
    return np.append(spare[:lacking], again)
