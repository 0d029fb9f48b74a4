"""The protocol by which people's looks at a clip become the judge's answer, wherever the clip was asked.

A first look that agrees with the frozen referee stands. Any other gets a second, two that differ get a
third, and the majority stands. A correction overrules them all. docs/method/audit.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.store.judge_answers import JudgeAnswers

LOOKS_BETWEEN = 2
"""So many other clips come between two looks at one, where there are any to show."""
CONTROLS_PER_REPEAT = 0.1
"""So many clips that need no further look get one, so that being asked again gives no answer away."""
_RECENT_PER_CONTROL = 4


class Judged(NamedTuple):
    """What the looks so far amount to. Each array has an entry per clip."""

    tested: Positions
    """The protocol's answer, on which the tests run. UNASKED until the protocol has ended."""
    final: Positions
    """The same, unless looks that the protocol did not ask for have split or overturned it."""
    owed: Flags
    """Seen, but with no final answer before another look."""
    confirmed: Flags
    """The final answer does not rest on a single look, or the judge takes no second ones."""

    @property
    def overturned(self) -> Flags:
        """Flag the clips whose first look agreed with the referee, and was outvoted by another answer."""
        return np.asarray((self.final != self.tested) & (self.final >= 0))


def apply_protocol(answers: JudgeAnswers, referee: Positions, second_looks: bool) -> Judged:
    """Work out each clip's answer from its looks and its correction."""
    corrected, once = answers.correction != UNASKED, answers.look_counts == 1
    first_stands = (answers.first == referee) | (referee == NO_ANSWER) | (not second_looks)
    by_looks = np.where(once & ~first_stands, UNASKED, answers.majority)
    final = np.where(corrected, answers.correction, by_looks)
    return Judged(
        tested=np.where(first_stands & ~corrected, answers.first, final),
        final=final,
        owed=(answers.look_counts > 0) & (final == UNASKED),
        confirmed=(final != UNASKED) & (corrected | ~once | (not second_looks)),
    )


def in_blind_order(answers: JudgeAnswers, again: Flags, spare: Flags, before: int) -> Positions:
    """Order the clips to show `again`, the longest ago first, with some `spare` ones mixed in as controls.

    `before` new clips precede them.
    """
    last_seen, repeats, spares = answers.last_seen, np.flatnonzero(again), np.flatnonzero(spare & ~again)
    if not len(repeats):
        return repeats
    spares = spares[np.argsort(last_seen[spares])]
    needed_so_far = int(np.maximum(answers.look_counts - 1, 0).sum()) - answers.controls + len(repeats)
    if (controls := math.ceil(CONTROLS_PER_REPEAT * needed_so_far) - answers.controls) > 0:
        # They are spread over the same stretch of the work, so that a clip's age tells nothing.
        since = int((last_seen[spares] > last_seen[repeats].min()).sum())
        recent = spares[-max(since + 1, _RECENT_PER_CONTROL * controls) :]
        chosen = np.random.default_rng(answers.looks_taken).permutation(recent)[:controls]
        repeats, spares = np.append(repeats, chosen), spares[~np.isin(spares, chosen)]
    repeats = repeats[np.argsort(last_seen[repeats])]
    between = answers.looks_taken - last_seen[repeats] + before + np.arange(len(repeats))
    lacking = LOOKS_BETWEEN - int(between[again[repeats]].min(initial=LOOKS_BETWEEN))
    return np.append(spares[:lacking], repeats)
