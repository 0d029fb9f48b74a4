"""How far an audit has come, for someone who is answering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from referee_lab.audit.results.derive import check_result
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.certificate import CheckResult
from referee_lab.audit.wording import statement


@dataclass(frozen=True)
class Progress:
    phase: Literal["training", "judging", "done"]
    answers: int
    remaining: int
    """An estimate. While training, it is what training alone will still take."""
    statement: str
    """What would be certified if one stopped now."""
    checks: list[CheckResult]


def progress_of(state: State, checks: Sequence[CheckState], attempt: int, trained_at: int | None) -> Progress:
    """`trained_at` is the number of answers at which training should end, and None once it has."""
    phase: Literal["training", "judging", "done"]
    if trained_at is None:
        phase = "judging" if any(len(one.standing.wanted) for one in checks) else "done"
        remaining = sum(one.standing.remaining for one in checks)
    else:
        phase, remaining = "training", max(1, trained_at - state.paid)
    if state.budget_left is not None:
        remaining = min(remaining, state.budget_left)
    results = [check_result(one, attempt, state.settings.confidence) for one in checks]
    return Progress(phase, state.paid, remaining, statement(results, state.settings), results)
