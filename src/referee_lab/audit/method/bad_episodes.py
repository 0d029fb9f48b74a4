"""How many of some episodes are bad, from a judge who watches them whole in a random order."""

from bisect import bisect_left
from typing import NamedTuple

from referee_lab.audit.method.checkpoints import fewest_drawn
from referee_lab.audit.method.hypergeometric import rules_out
from referee_lab.audit.method.ranking import Flags, unbroken


class EpisodeDraw(NamedTuple):
    """How far the draw of episodes has come, and what it shows."""

    size: int
    """So many of the order must be watched, unless more bad ones turn up."""
    watched: int
    found: int
    hidden: int
    """The episodes that were not watched hold at most so many bad ones."""


def draw_episodes(bad: Flags, settled: Flags, allowance: int, risk: float) -> EpisodeDraw:
    """Return how far to watch until at most `allowance` bad episodes can be left, and the bound so far.

    Both arrays are in the random order. With f found, the test's level is risk / ((f + 1)(f + 2)). Those add
    up to `risk`, so the bound holds wherever the judge stops.
    """
    episodes, depth, found = len(bad), unbroken(settled), 0
    while True:
        level = risk / ((found + 1) * (found + 2))
        size = fewest_drawn(episodes, allowance, found, level)
        watched = min(size, depth)
        if (hits := int(bad[:watched].sum())) <= found:
            break
        found = hits

    def is_ruled_out(hidden: int) -> bool:
        return rules_out(episodes, found + hidden, watched, found, level)

    fewest_ruled_out = bisect_left(range(episodes - watched + 1), True, 1, key=is_ruled_out)
    return EpisodeDraw(size, watched, found, fewest_ruled_out - 1)
