"""The promise on kept episodes: the judge watches them whole, in a fresh random order, until it holds."""

from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.bad_episodes import draw_episodes
from referee_lab.audit.method.promises import allowed
from referee_lab.audit.method.ranking import Flags, Positions, shuffled
from referee_lab.audit.results.decisions import JUDGE
from referee_lab.audit.state import CheckState
from referee_lab.audit.steps.confirm_drops import Decisions
from referee_lab.audit.store.certificate import KeptEpisodes
from referee_lab.footage.keeping.verdicts import fewest_good


class Watching(NamedTuple):
    """The bound on kept episodes so far, and what would tighten it."""

    bound: KeptEpisodes
    clips: Positions
    """The clips of the timeline to see next: episode by episode, and each in playing order."""


def watch_episodes(start: Decisions | None, now: Decisions, share: float, risk: float, seed: str) -> Watching:
    """Bound the bad episodes among those kept, and pick what the judge must see for a bound of `share`.

    The draw is from the episodes that were kept at the `start`. With none, it is not yet time to draw.
    """
    verdicts = now.verdicts
    unseen_clips = verdicts.good & np.logical_or.reduce(
        [check.on_timeline(check.deciders > JUDGE) for check in now.checks]
    )
    seen_good = verdicts.whole.count(verdicts.good & ~unseen_clips)
    lacking = fewest_good(verdicts.whole.sizes, verdicts.min_share) - seen_good
    kept, unseen = int(verdicts.passes.sum()), verdicts.passes & (lacking > 0)
    if start is None:
        bound = KeptEpisodes(kept=kept, watched=0, found=0, bad_bound=int(unseen.sum()) / max(1, kept))
        return Watching(bound, np.zeros(0, np.intp))

    order = shuffled(len(unseen), f"episodes {seed}")
    order = order[start.verdicts.passes[order]]
    # An answer that was changed for the better cannot take a bad episode out of the draw's count.
    changed = [_changed(new) & ~_changed(old) for old, new in zip(start.states, now.states, strict=True)]
    bad, allowance = ~verdicts.passes | now.episodes_with(changed), allowed(share, kept)
    draw = draw_episodes(bad[order], ~(unseen | now.owed)[order], allowance, risk)
    # A correction may have saved an episode since. It had no chance to be drawn, so it counts as bad.
    undrawn = np.flatnonzero(unseen & ~start.verdicts.passes)
    hidden = min(draw.hidden, int(unseen[order].sum())) + len(undrawn)
    bound = KeptEpisodes(kept=kept, watched=draw.watched, found=draw.found, bad_bound=hidden / max(1, kept))

    episodes = np.append(undrawn, order[: draw.size]) if hidden > allowance else order[:0]
    clips = [order[:0]]
    for episode in episodes[(unseen & ~now.owed)[episodes]]:
        own = np.arange(verdicts.whole.first[episode], verdicts.whole.stop[episode])
        clips.append(own[unseen_clips[own]][: int(lacking[episode])])
    return Watching(bound, np.concatenate(clips))


def _changed(state: CheckState) -> Flags:
    return state.tally.disputed | state.judged.overturned
