"""What an open attempt asks next: for its promises on clips, to confirm drops, and to watch kept episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from referee_lab.audit.method.ranking import Positions
from referee_lab.audit.results.decisions import JUDGE, Decider
from referee_lab.audit.results.verdicts import EpisodeVerdicts
from referee_lab.audit.second_looks import in_blind_order
from referee_lab.audit.state import CheckState, State
from referee_lab.audit.steps.confirm_drops import Decisions, clips_to_confirm
from referee_lab.audit.steps.watch_episodes import Watching, watch_episodes
from referee_lab.audit.store.attempts import risk_of_each_promise
from referee_lab.audit.store.certificate import KeptEpisodes
from referee_lab.audit.store.ledger import Purpose


@dataclass(frozen=True)
class Plan:
    """Where an attempt stands, and its next round."""

    states: Sequence[CheckState]
    wanted: Mapping[str, Positions]
    """By question, in the order in which to ask, and within the budget. All are empty at the end."""
    purpose: Purpose = "first"
    """Of the round's first looks."""
    controls: Mapping[str, Positions] = field(default_factory=dict)
    """Those of the wanted clips that need no further look."""
    kept_episodes: KeptEpisodes | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.wanted.values()))


def plan_round(state: State, decider: Decider) -> Plan:
    """Work out the next round. It follows from the ledger alone, so `verify` and a restart get the same."""
    settings, states = state.settings, state.checks()
    wanted: Mapping[str, Positions] = {check.check.name: check.standing.wanted for check in states}
    purpose: Purpose = "first"
    kept_episodes = None
    if states and (settings.max_bad_episodes or not _any(wanted)):
        now = _decisions(states, decider)
        if settings.confirm_drops and not _any(wanted):
            purpose, wanted = "confirm", clips_to_confirm(now)
        if settings.max_bad_episodes:
            is_settled = not (_any(wanted) or now.owed.any())
            watching = _watching(state, decider, now, is_settled, settings.max_bad_episodes)
            kept_episodes = watching.bound
            if not _any(wanted):
                purpose, wanted = "watch", _items_to_see(now, watching.clips)
    rounds, controls = {}, {}
    for check in states:
        name = check.check.name
        rounds[name], controls[name] = _with_repeats(check, wanted[name])
    return Plan(states, _within_budget(rounds, state), purpose, controls, kept_episodes)


def _any(wanted: Mapping[str, Positions]) -> bool:
    return any(map(len, wanted.values()))


def _decisions(states: Sequence[CheckState], decider: Decider) -> Decisions:
    checks = decider.decide(states, {})
    return Decisions(states, checks, EpisodeVerdicts(decider.lists.timeline, checks, decider.subject))


def _watching(state: State, decider: Decider, now: Decisions, is_settled: bool, share: float) -> Watching:
    """Draw from the episodes that were kept when watching began, or else from those kept now."""
    start = now if is_settled else None
    if earlier := state.before_watching():
        start = _decisions(earlier, decider)
    return watch_episodes(start, now, share, risk_of_each_promise(state.settings), state.queue_seed)


def _items_to_see(now: Decisions, clips: Positions) -> dict[str, Positions]:
    """Return each question's items that cover these clips of the timeline, and are not judged yet."""
    items = {}
    for check in now.checks:
        if any(state.check is check.check for state in now.states):
            unseen = check.places[clips[check.on_timeline(check.deciders > JUDGE)[clips]]]
            items[check.check.name] = unseen[np.sort(np.unique(unseen, return_index=True)[1])]
    return items


def _with_repeats(state: CheckState, wanted: Positions) -> tuple[Positions, Positions]:
    """Put the new clips first, then those to see again. Return that order, and the controls within it."""
    seen, again = state.tally.look_counts > 0, state.judged.owed.copy()
    again[wanted[seen[wanted]]] = True
    new, seen_once = wanted[~seen[wanted]], state.asked & ~state.judged.confirmed
    repeats = in_blind_order(state.tally, again, seen_once, len(new))
    return np.append(new, repeats), repeats[~again[repeats]]


def _within_budget(rounds: Mapping[str, Positions], state: State) -> dict[str, Positions]:
    """Cut each question's round down to its share of the budget. Clips that were begun are finished first."""
    shares = state.split_budget(sorted(name for name, wanted in rounds.items() if len(wanted)))
    affordable = {}
    for name, wanted in rounds.items():
        is_new = state.tallies[name].look_counts[wanted] == 0
        affordable[name] = wanted[np.sort(np.argsort(is_new, kind="stable")[: shares.get(name)])]
    return affordable
