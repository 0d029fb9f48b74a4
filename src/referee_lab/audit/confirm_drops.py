"""Confirming drops: once the promises are met, the judge sees the accepted clips for which episodes fail.

Each such answer replaces one of the referee's, and so can only remove an error. The certificate stands.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.results.decisions import REFEREE, Decided, Decider
from referee_lab.audit.results.verdicts import EpisodeVerdicts
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.store.judge_answers import PEOPLE
from referee_lab.episodes_passing import fewest_good

PASSING_PER_FAILING = 0.5
"""For each clip that the referee failed, people get so many that it passed, so that they cannot guess."""


def next_rounds(state: State, decider: Decider) -> list[CheckState]:
    """Return each question's state with its next round: for the promises first, and then to confirm drops."""
    states = state.checks()
    if state.settings.confirm_drops and not any(len(check.wanted) for check in states):
        states = _confirming(states, decider)
    return state.within_budget(states)


def _confirming(states: Sequence[CheckState], decider: Decider) -> list[CheckState]:
    checks = decider.decide(states, {})
    verdicts = EpisodeVerdicts(decider.lists.timeline, checks, decider.subject)
    rounds = dict(zip((check.check.name for check in checks), _surest_failing(checks, verdicts), strict=True))
    confirming = []
    for state in states:
        wanted = rounds[state.check.name]
        if len(wanted) and state.tally.judge == PEOPLE:
            wanted = np.append(wanted, _passing_to_mix_in(state, len(wanted)))
        queue = state.attempt.queue
        confirming.append(replace(state, wanted=queue[np.isin(queue, wanted)], confirms=True))
    return confirming


def _surest_failing(checks: Sequence[Decided], verdicts: EpisodeVerdicts) -> list[Positions]:
    """Pick each check's next accepted failing items: in each episode, the fewest that could settle it."""
    episode_of = verdicts.episode_of
    helps = _helps_the_trimmed_verdict(verdicts)
    # Where the trim would cut the judged clips off, only a clip within what it leaves can settle the matter.
    any_will_do = verdicts.unconfirmed | (verdicts.unconfirmed_trimmed & ~verdicts.trim_hides_the_cause)
    worth_asking = any_will_do[episode_of] | (verdicts.unconfirmed_trimmed[episode_of] & helps)
    worth_asking &= ~verdicts.surely_bad
    later = verdicts.unconfirmed_trimmed[episode_of] & ~helps
    columns = []
    for number, check in enumerate(checks):
        clips = np.flatnonzero(worth_asking & check.on_timeline(check.fails & (check.deciders == REFEREE)))
        clips = clips[np.argsort(later[clips], kind="stable")]
        items, first = np.unique(check.places[clips], return_index=True)
        clips = clips[first]
        columns.append(
            (items, np.full(len(items), number), check.scores[items], later[clips], episode_of[clips])
        )
    items, numbers, scores, lateness, episodes = (
        np.concatenate(column) for column in zip(*columns, strict=True)
    )
    order = np.lexsort((scores, lateness, episodes))
    turns = np.arange(len(order)) - np.searchsorted(episodes[order], episodes[order])
    chosen = order[turns < _answers_to_settle(verdicts)[episodes[order]]]
    return [items[chosen[numbers[chosen] == number]] for number in range(len(checks))]


def _helps_the_trimmed_verdict(verdicts: EpisodeVerdicts) -> Flags:
    """Flag the clips that no trim would remove. Where it would remove all, those that are not at an end."""
    trimmed, widest = verdicts.trimmed, verdicts.widest
    first = np.where(trimmed.sizes > 0, trimmed.first, widest.first + 1)[verdicts.episode_of]
    stop = np.where(trimmed.sizes > 0, trimmed.stop, widest.stop - 1)[verdicts.episode_of]
    clips = np.arange(len(first))
    return np.asarray((first <= clips) & (clips < stop))


def _answers_to_settle(verdicts: EpisodeVerdicts) -> Positions:
    """Count, for each episode, the answers that it takes at least until its drop is confirmed or undone."""
    whole = verdicts.whole
    needed = fewest_good(whole.sizes, verdicts.min_share)
    to_confirm = whole.count(~verdicts.surely_bad) - needed + 1
    to_pass = needed - whole.count(verdicts.good)
    return np.asarray(np.maximum(1, np.minimum(to_confirm, to_pass)), np.intp)


def _passing_to_mix_in(state: CheckState, failing: int) -> Positions:
    """Pick the most doubted of the accepted clips that pass, which are the likeliest to hide a defect."""
    attempt = state.attempt
    passes, answered = attempt.passes(attempt.answers), state.tally.confirming & ~attempt.seen
    due = math.ceil(PASSING_PER_FAILING * (failing + (answered & ~passes).sum())) - (answered & passes).sum()
    by_doubt = attempt.order[::-1]
    return by_doubt[(state.standing.accepted & passes)[by_doubt]][: max(0, due)]
