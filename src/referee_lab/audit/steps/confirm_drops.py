"""Confirming drops: once the promises are met, the judge sees the clips for which episodes fail.

Those are clips that only the referee has failed, or that people have failed in a single look.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.results.decisions import JUDGE, Decided
from referee_lab.audit.results.verdicts import EpisodeVerdicts
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.ledger import PEOPLE
from referee_lab.footage.keeping.verdicts import fewest_good

PASSING_PER_FAILING = 0.25
"""For each clip that the referee failed, people get so many that it passed, so that they cannot guess."""


class Decisions(NamedTuple):
    """The questions' states at one moment, with the decisions and verdicts that follow from them."""

    states: Sequence[CheckState]
    checks: Sequence[Decided]
    verdicts: EpisodeVerdicts

    def episodes_with(self, flags: Sequence[Flags]) -> Flags:
        """Flag the episodes that have a flagged clip. `flags` has an array for each of the `states`."""
        by_name = {check.check.name: check for check in self.checks}
        clips = [by_name[s.check.name].on_timeline(own) for s, own in zip(self.states, flags, strict=True)]
        return np.asarray(self.verdicts.whole.count(np.logical_or.reduce(clips)) > 0)

    @property
    def owed(self) -> Flags:
        """Flag the episodes in which a clip waits for another look."""
        return self.episodes_with([state.judged.owed for state in self.states])


def clips_to_confirm(now: Decisions) -> dict[str, Positions]:
    """Return each question's next clips, in the queue's order. An episode that is owed a look waits."""
    failing = _surest_failing(now.checks, now.verdicts, waiting=now.owed)
    rounds = dict(zip((check.check.name for check in now.checks), failing, strict=True))
    confirming = {}
    for state in now.states:
        wanted, queue = rounds[state.check.name], state.attempt.queue
        if (new := int(state.standing.accepted[wanted].sum())) and state.tally.judge == PEOPLE:
            wanted = np.append(wanted, _passing_to_mix_in(state, new))
        confirming[state.check.name] = queue[np.isin(queue, wanted)]
    return confirming


def _surest_failing(checks: Sequence[Decided], verdicts: EpisodeVerdicts, waiting: Flags) -> list[Positions]:
    """Pick each check's next unconfirmed failing items: in each episode, the fewest that could settle it."""
    episode_of = verdicts.episode_of
    helps = _helps_the_trimmed_verdict(verdicts)
    # Where the trim would cut the judged clips off, only a clip within what it leaves can settle the matter.
    any_will_do = verdicts.unconfirmed | (verdicts.unconfirmed_trimmed & ~verdicts.trim_hides_the_cause)
    worth_asking = any_will_do[episode_of] | (verdicts.unconfirmed_trimmed[episode_of] & helps)
    worth_asking &= ~verdicts.surely_bad & ~waiting[episode_of]
    later = verdicts.unconfirmed_trimmed[episode_of] & ~helps
    columns = []
    for number, check in enumerate(checks):
        clips = np.flatnonzero(worth_asking & check.on_timeline(check.fails & ~check.confirmed))
        clips = clips[np.argsort(later[clips], kind="stable")]
        items, first = np.unique(check.places[clips], return_index=True)
        clips = clips[first]
        # One that the judge has failed once takes one more look, and any other takes two.
        doubts = np.where(check.deciders[items] == JUDGE, -np.inf, check.scores[items])
        columns.append((items, np.full(len(items), number), doubts, later[clips], episode_of[clips]))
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
    passes, answered = attempt.passes(attempt.answers), state.tally.after_the_draw & ~attempt.seen
    due = math.ceil(PASSING_PER_FAILING * (failing + (answered & ~passes).sum())) - (answered & passes).sum()
    by_doubt = attempt.order[::-1]
    return by_doubt[(state.standing.accepted & passes)[by_doubt]][: max(0, due)]
