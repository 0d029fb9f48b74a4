"""With a budget: what to ask next.

The rounds never depend on the budget, which only cuts them short. So a larger one goes on with the same draw.
Nothing here bears on validity: the tests hold whatever is asked, and in whatever order.
"""

import math

import numpy as np
from scipy.special import rel_entr

from referee_lab.audit.method.hypergeometric import evidence, evidence_needed
from referee_lab.audit.method.ranking import JudgeFlags, MethodResult, Positions, unbroken
from referee_lab.audit.method.sequential import Claim, SequenceState, Threshold, ThresholdTests

SHORTEST_ROUND = 12
SUSPECTS_FIRST = 20
_LEAST_ADVANTAGE = 0.02  # Below this, answers go to the most doubted clips instead.


class Allocation:
    """The method with a budget: it spends each round where it is expected to decide the most clips."""

    def __init__(self, tests: ThresholdTests) -> None:
        self.tests, self.ranking = tests, tests.ranking
        # Each round follows from the findings before it, so a replay need not work it out again.
        self._rounds: dict[bytes, Positions] = {}

    def result(self, found: JudgeFlags) -> MethodResult:
        """Return what the answers so far support, and what to ask next."""
        cut = self.tests.cut(found, self.tests.run(found))
        queue, ranks = self.tests.thresholds[cut.threshold].queue, np.arange(len(found.asked))
        left = int((~found.asked[cut.rank :]).sum())
        wanted = self._replay(found) if left else ranks[:0]
        strata = (ranks < len(queue)).astype(np.int8)
        return MethodResult(
            ranks < cut.rank, cut.errors, found.start_of(queue), strata, wanted, left, drawing=True
        )

    def _replay(self, found: JudgeFlags) -> Positions:
        """Return the first round that is not fully answered."""
        asked, history = np.zeros_like(found.asked), b"%d " % found.failed_before
        while True:
            if history not in self._rounds:
                self._rounds[history] = self._next_round(found.among(asked))
            ranks = self._rounds[history]
            if not (len(ranks) and found.asked[ranks].all()):
                return ranks
            asked[ranks] = True
            history += np.packbits([flags[ranks] for flags in found.flags]).tobytes()

    def _next_round(self, found: JudgeFlags) -> Positions:
        """Choose between the suspects, the most promising test and the most doubted clips."""
        tests, suspects = self.tests, self.ranking.suspects
        state, length = tests.run(found), max(SHORTEST_ROUND, found.answers // 8)
        next_up = max(state.passed, default=tests.first - 1) + 1
        if tests.tests_misses(tests.thresholds[min(next_up, len(tests.thresholds) - 1)], state.defects):
            # The more defects the pool is known to hold, the more may be missed.
            unasked = suspects[~found.asked[suspects]]
            if len(unasked) and len(found.start_of(suspects)) < SUSPECTS_FIRST + found.answers // 10:
                return unasked[: max(SUSPECTS_FIRST, length)]
        if tests.first in state.open and not found.answers:
            return self._to_pass(tests.first, found, state, length)
        cut = tests.cut(found, state).rank
        # Rounded, so that the last digit of a logarithm can't change the choice.
        advantages = {number: round(self._advantage(number, found, state, cut), 6) for number in state.open}
        if max(advantages.values(), default=0) < _LEAST_ADVANTAGE:
            return self._most_doubted(found, cut, length)
        best = max(advantages, key=advantages.__getitem__)
        # In a short round, a test that is going badly shows it before much is spent.
        return self._to_pass(best, found, state, length)[: 2 * length]

    def _to_pass(self, number: int, found: JudgeFlags, state: SequenceState, length: int) -> Positions:
        """Return what this threshold lacks to pass, then what those above it do, until the round is full."""
        taken, ranks = found.asked.copy(), self.ranking.queue[:0]
        for threshold in self.tests.thresholds[number:]:
            claims = self.tests.claims(threshold, found, state.defects)
            depth = max(_depth_to_pass(threshold, claim, found, state.open[number]) for claim in claims)
            draw = threshold.queue[:depth]
            ranks = np.append(ranks, draw[~taken[draw]])
            taken[draw] = True
            if len(ranks) >= length:
                return ranks
        return np.append(ranks, threshold.queue[~taken[threshold.queue]][: (length - len(ranks)) // 2])

    def _most_doubted(self, found: JudgeFlags, cut: int, length: int) -> Positions:
        left = cut + np.flatnonzero(~found.asked[cut:])
        chosen = np.zeros_like(found.asked)
        chosen[left[-max(length, len(left)) // 2 :]] = True
        return self.ranking.queue[chosen[self.ranking.queue]]

    def _advantage(self, number: int, found: JudgeFlags, state: SequenceState, cut: int) -> float:
        """Estimate how many more clips an answer decides if spent on this threshold than on an open clip."""
        threshold, level = self.tests.thresholds[number], state.open[number]
        size, drawn = len(threshold.queue), found.start_of(threshold.queue)
        height = size / len(self.tests.thresholds[self.tests.first].queue)
        pace, depth = math.inf, 0
        for claim in self.tests.claims(threshold, found, state.defects):
            if not threshold.shows(claim, found, level):
                pace = min(pace, _pace(size, claim, drawn, level, height))
                depth = max(depth, _depth_to_pass(threshold, claim, found, level))
        ahead = threshold.queue[len(drawn) : depth]
        new = ahead[~found.asked[ahead]]
        if not len(new):
            return 0.0
        # A pass makes the next thresholds cheap, so they count towards its gain.
        gain = 2 * int((~found.asked[cut : size + size // 4]).sum())
        # Answers already in hand cost nothing, and one about an accepted clip decides nothing by itself.
        return gain * pace * len(ahead) / len(new) - float((new < cut).mean())


def _pace(size: int, claim: Claim, drawn: Positions, level: float, height: float) -> float:
    """Estimate the share of the missing evidence that one more answer brings (a Kullback-Leibler rate)."""
    count, hits = len(drawn), int(claim.marks[drawn].sum())
    if hits > claim.most:
        return 0.0
    limit = min(0.99, (claim.most + 1 - hits) / (size - count))
    shares = (np.arange(200) + 0.5) / 200 * min(1, 8 * limit)
    # The prior is a gamma law, which expects more errors of a higher threshold.
    belief = (
        (hits + 0.8 * height - 0.5) * np.log(shares) + (count - hits) * np.log1p(-shares) - shares / limit
    )
    belief = np.exp(belief - belief.max())
    gained = (rel_entr(shares, limit) + rel_entr(1 - shares, 1 - limit)) * (shares < limit)
    so_far = float(evidence(size, claim.most + 1, count, hits, claim.prior))
    return float(belief @ gained / belief.sum()) / (evidence_needed(level) - max(so_far, -3))


def _depth_to_pass(threshold: Threshold, claim: Claim, found: JudgeFlags, level: float) -> int:
    """Return how far down its queue the threshold would pass, if no further answer were against it."""
    size = len(threshold.queue)
    from_nothing = math.ceil(2 * evidence_needed(level) * size / (claim.most + 1))
    reach = min(size, 2 * len(found.start_of(threshold.queue)) + from_nothing)
    hits = np.cumsum(claim.marks[threshold.queue[:reach]])
    passes = evidence(size, claim.most + 1, np.arange(1, reach + 1), hits, claim.prior) >= evidence_needed(
        level
    )
    return min(reach, unbroken(~passes) + 1)
