"""What escalating a share of the clips buys, by a router's scores of the study's own clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from referee_lab.family.baselines import percent
from referee_lab.stats import SIGNIFICANCE, Flags, Floats, Integers, p_better, paired_difference, proportion

_SHARE_STEP, _LARGEST_SUGGESTED = 0.05, 0.5


@dataclass(frozen=True)
class Outcomes:
    """How the referee and the stronger model did, on the clips for which both gave every reply."""

    rows: Integers
    """Where they stand among the clips with gold. The other arrays have an entry for each."""
    ids: Sequence[str]
    episodes: Integers
    right: Integers
    """How many of the referee's `calls` were right: its one at temperature 0, or else its repeats."""
    calls: int
    unanswered: Flags
    """`route` escalates these whatever their score."""
    stronger_right: Flags | None
    """None where no model takes the escalated clips. A person is then taken to answer them right."""
    at_temperature_zero: bool

    @property
    def errors(self) -> Flags:
        return self.right < self.calls

    @property
    def right_if_escalated(self) -> Integers:
        return self.calls * (
            np.ones(len(self.rows), int) if self.stronger_right is None else self.stronger_right
        )

    @property
    def stronger_is_better(self) -> bool:
        """Whether a paired test shows that escalating every clip gains."""
        return p_better(self.right_if_escalated, self.right, self.episodes) < SIGNIFICANCE / 2

    def suggested_share(self) -> float:
        """Return a round share near that of the referee's wrong answers."""
        steps = round((1 - self.right.mean() / self.calls) / _SHARE_STEP)
        return round(min(max(1, steps) * _SHARE_STEP, _LARGEST_SUGGESTED), 2)


@dataclass(frozen=True)
class Escalation:
    """The accuracy when the clips that one router doubts most are escalated."""

    router: str
    share: float
    beats_chance: bool
    """Whether a test shows that it finds the referee's errors better than a coin does."""
    accuracy: float
    accuracy_low: float | None
    accuracy_high: float | None
    referee_accuracy: float
    stronger_accuracy: float | None
    p_gain: float
    """Two-sided, and multiplied by the number of routers that it was picked from."""
    gain_high: float
    """The upper end of the 95% interval of the gain over the referee alone."""

    def describe(self) -> str:
        """Say what accuracy to expect, and on which condition."""
        low, high = percent(self.accuracy_low), percent(self.accuracy_high)
        interval = "" if self.accuracy_low is None else f" (95% interval {low} to {high})"
        condition = ", if every escalated clip is answered right" if self.stronger_accuracy is None else ""
        chance = "" if self.beats_chance else " The router is not shown to pick better than chance."
        return (
            f"On clips like the study's, expect {percent(self.accuracy)} right answers{interval}{condition}. "
            f"The referee alone gets {percent(self.referee_accuracy)}.{chance}"
        )


def most_doubted(scores: Floats, ids: Sequence[str], share: float) -> Flags:
    """Flag that share of the clips with the highest scores, and any further ones that score infinity.

    An id is a hash, so it breaks ties at random.
    """
    flags = np.isposinf(scores)
    flags[np.lexsort((np.array(ids), -scores))[: round(share * len(scores))]] = True
    return np.asarray(flags)


def escalation_at(
    share: float, router: str, scores: Floats, beats_chance: bool, outcomes: Outcomes, tried: int
) -> Escalation:
    """Escalate `share` of the clips by their scores. The router is the best of `tried`."""
    escalated = most_doubted(np.where(outcomes.unanswered, np.inf, scores), outcomes.ids, share)
    before, episodes, calls = outcomes.right, outcomes.episodes, outcomes.calls
    after = np.where(escalated, outcomes.right_if_escalated, before)
    accuracy = proportion(after / calls, episodes, tried)
    # No more can be gained than is mended, and that bound also holds where no clip changes.
    gain_high = proportion(after > before, episodes).high
    if (after != before).sum() > 1 and gain_high is not None:
        gain_high = min(gain_high, paired_difference(before / calls, after / calls, episodes).high or 0.0)
    return Escalation(
        router=router,
        share=share if escalated.sum() == round(share * len(scores)) else float(escalated.mean()),
        beats_chance=beats_chance,
        accuracy=accuracy.value,
        accuracy_low=accuracy.low,
        accuracy_high=accuracy.high,
        referee_accuracy=float(before.mean() / calls),
        stronger_accuracy=None if outcomes.stronger_right is None else float(outcomes.stronger_right.mean()),
        p_gain=min(1.0, 2 * tried * p_better(after, before, episodes)),
        gain_high=1.0 if gain_high is None else gain_high,
    )
