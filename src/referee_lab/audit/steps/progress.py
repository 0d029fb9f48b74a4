"""How far an audit has come, for someone who is answering."""

from dataclasses import dataclass
from typing import Literal

from referee_lab.audit.method.checkpoints import fewest_drawn
from referee_lab.audit.method.promises import allowed
from referee_lab.audit.results.questions import check_result
from referee_lab.audit.results.wording import statement
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.steps.plan import Plan
from referee_lab.audit.store.attempts import risk_of_each_promise
from referee_lab.audit.store.certificate import CheckResult
from referee_lab.audit.store.ledger import Purpose

# Confirming a drop takes a clip or two, each seen twice, and people also get passing ones mixed in.
_ANSWERS_PER_DROP = 4
# Second, third and control looks add this much when a quarter of the answers differ from the referee's.
_REPEATS = 0.35
# From so many drawn answers on, the method's own guess says something. Twice that guess, with these to spare,
# was enough over nine times in ten on simulated pools of 600 to 20,000 clips.
_TELLING_DRAW, _SPARE_SHARE, _SPARE_ANSWERS = 40, 0.05, 50
_BAD_EPISODES_TO_COME = 2


@dataclass(frozen=True)
class Progress:
    """The answers so far, an estimate of those to come, and what is certified now."""

    phase: Literal["training", "judging", "done"]
    purpose: Purpose
    """Of the round's first looks."""
    answers: int
    remaining_low: int
    """So many more answers are certain to be asked."""
    remaining_high: int
    """All that are still to come will rarely be more."""
    statement: str
    """What would be certified if one stopped now."""
    checks: list[CheckResult]


def progress_of(
    state: State, plan: Plan, attempt: int, in_round: int, is_training: bool, episodes: int
) -> Progress:
    """Sum up the checks. `in_round` answers are wanted now, and the footage has so many `episodes`."""
    phase: Literal["training", "judging", "done"] = (
        "training" if is_training else "judging" if in_round else "done"
    )
    high = in_round
    if in_round:
        high = max(
            high, sum(_most_to_come(check, state, plan, is_training, episodes) for check in plan.states)
        )
    if state.budget_left is not None:
        high = min(high, state.budget_left)
    results = [check_result(check, attempt, state.settings.confidence) for check in plan.states]
    certified = statement(results, plan.kept_episodes, state.settings)
    # A watched episode is left at its first failing clip, so little of such a round is certain.
    low = min(in_round, 1) if plan.purpose == "watch" else in_round
    return Progress(phase, plan.purpose, state.paid, low, high, certified, results)


def _most_to_come(check: CheckState, state: State, plan: Plan, is_training: bool, episodes: int) -> int:
    """Bound one question's answers: the rest of its draw, the clips above the cut, and the episodes."""
    standing, attempt, settings = check.standing, check.attempt, state.settings
    unseen, wanted = check.tally.look_counts == 0, plan.wanted.get(check.check.name, attempt.queue[:0])
    new, clips = int(unseen[wanted].sum()), len(unseen)
    if is_training or (standing.drawing and len(standing.wanted)):
        guess = 2 * standing.remaining + round(_SPARE_SHARE * clips) + _SPARE_ANSWERS
        is_early = is_training or (~unseen & ~attempt.seen).sum() < _TELLING_DRAW
        new = max(new, clips if is_early else guess)
    if settings.max_bad_episodes:
        watched, found = (kept.watched, kept.found) if (kept := plan.kept_episodes) else (0, 0)
        found += _BAD_EPISODES_TO_COME
        level = risk_of_each_promise(settings) / ((found + 1) * (found + 2))
        to_watch = (
            fewest_drawn(episodes, allowed(settings.max_bad_episodes, episodes), found, level) - watched
        )
        new += max(0, to_watch) * clips // episodes
    new, for_drops = min(new, int(unseen.sum())), 0
    if settings.confirm_drops and plan.purpose != "watch":
        may_fail = int((~check.judged.confirmed & ~attempt.passes(attempt.answers)).sum())
        for_drops = _ANSWERS_PER_DROP * min(may_fail, len(wanted) if plan.purpose == "confirm" else episodes)
    repeats = int((~unseen[wanted]).sum()) + (round(_REPEATS * new) if settings.second_looks else 0)
    return min(new + for_drops, int(unseen.sum()) + (episodes if settings.second_looks else 0)) + repeats
