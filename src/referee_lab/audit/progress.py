"""How far an audit has come, for someone who is answering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from referee_lab.audit.results.checks import check_result
from referee_lab.audit.results.wording import statement
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.certificate import CheckResult

# Confirming a drop takes a clip or two, and people also get passing ones mixed in.
_ANSWERS_PER_DROP = 3
# Second, third and control looks add this much when about a tenth of the answers differ from the referee's.
_REPEATS = 0.25
# From so many drawn answers on, the method's own guess says something. Twice that guess, with these to spare,
# was enough over nine times in ten on simulated pools of 600 to 20,000 clips.
_TELLING_DRAW, _SPARE_SHARE, _SPARE_ANSWERS = 40, 0.05, 50


@dataclass(frozen=True)
class Progress:
    phase: Literal["training", "judging", "done"]
    answers: int
    remaining_low: int
    """So many more answers are certain to be asked."""
    remaining_high: int
    """All that are still to come will rarely be more."""
    statement: str
    """What would be certified if one stopped now."""
    checks: list[CheckResult]


def progress_of(
    state: State, checks: Sequence[CheckState], attempt: int, in_round: int, is_training: bool, episodes: int
) -> Progress:
    """Sum up the checks. `in_round` answers are wanted now, and the footage has so many `episodes`."""
    phase: Literal["training", "judging", "done"] = (
        "training" if is_training else "judging" if in_round else "done"
    )
    high = in_round
    if in_round:
        high = max(in_round, sum(_most_to_come(check, state, is_training, episodes) for check in checks))
    if state.budget_left is not None:
        high = min(high, state.budget_left)
    results = [check_result(check, attempt, state.settings.confidence) for check in checks]
    return Progress(phase, state.paid, in_round, high, statement(results, state.settings), results)


def _most_to_come(check: CheckState, state: State, is_training: bool, episodes: int) -> int:
    """Bound one question's answers from the rest of its draw, the clips above the cut, and the drops."""
    standing, attempt, settings = check.standing, check.attempt, state.settings
    unasked, most = int((~check.asked).sum()), len(check.wanted)
    if is_training or (standing.drawing and most and not check.confirms):
        guess = 2 * standing.remaining + round(_SPARE_SHARE * len(check.verdicts)) + _SPARE_ANSWERS
        most = max(
            most, unasked if is_training or (check.asked & ~attempt.seen).sum() < _TELLING_DRAW else guess
        )
    if settings.confirm_drops:
        failing = int((~check.asked & ~attempt.passes(attempt.answers)).sum())
        most += _ANSWERS_PER_DROP * min(failing, len(check.wanted) if check.confirms else episodes)
    repeats = int((check.tally.look_counts[check.wanted] > 0).sum())
    if settings.second_looks and (is_training or standing.drawing):
        repeats += round(_REPEATS * min(unasked, 2 * len(check.wanted)))
    return min(most, unasked) + repeats
