"""With a budget: what to ask next.

The rounds never depend on the budget, which only cuts them short. So a larger one goes on with the same draw.
Nothing here bears on validity: the ladder's tests hold whatever is asked, and in whatever order.
"""

import math

import numpy as np
from scipy.special import rel_entr

from referee_lab.audit.method.hypergeometric import evidence, needed
from referee_lab.audit.method.ranking import JudgeFlags, MethodResult, Positions, unbroken
from referee_lab.audit.method.sequential import Claim, Climb, Ladder, Rung

SHORTEST_ROUND = 12
SUSPECTS_FIRST = 20


class Spending:
    def __init__(self, ladder: Ladder) -> None:
        self.ladder, self.ranking = ladder, ladder.ranking
        # Each round follows from the findings before it, so a replay need not work it out again.
        self._rounds: dict[bytes, Positions] = {}

    def outcome(self, found: JudgeFlags) -> MethodResult:
        cut = self.ladder.cut(found, self.ladder.climb(found))
        queue, ranks = self.ladder.rungs[cut.rung].queue, np.arange(len(found.asked))
        left = int((~found.asked[cut.rank :]).sum())
        wanted = self._replay(found) if left else ranks[:0]
        strata = (ranks < len(queue)).astype(np.int8)
        return MethodResult(ranks < cut.rank, cut.errors, found.start_of(queue), strata, wanted, left)

    def _replay(self, found: JudgeFlags) -> Positions:
        """The first round that is not fully answered."""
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
        ladder, length = self.ladder, max(SHORTEST_ROUND, found.answers // 8)
        if ladder.promises.max_missed is not None:
            # The more defects the pool is known to hold, the more may be missed.
            unasked = ladder.suspects[~found.asked[ladder.suspects]]
            if len(unasked) and len(found.start_of(ladder.suspects)) < SUSPECTS_FIRST + found.answers // 10:
                return unasked[: max(SUSPECTS_FIRST, length)]
        climb = ladder.climb(found)
        if ladder.first in climb.open and not found.answers:
            return self._climbing(ladder.first, found, climb, length)
        cut = ladder.cut(found, climb).rank
        # Rounded, so that the last digit of a logarithm can't change the choice.
        advantages = {number: round(self._advantage(number, found, climb, cut), 6) for number in climb.open}
        if max(advantages.values(), default=0) < 0.02:
            return self._most_doubted(found, cut, length)
        best = max(advantages, key=advantages.__getitem__)
        # In a short round, a test that is going badly shows it before much is spent.
        return self._climbing(best, found, climb, length)[: 2 * length]

    def _climbing(self, number: int, found: JudgeFlags, climb: Climb, length: int) -> Positions:
        """What this rung lacks to pass, and then those above it, until the round is long enough."""
        taken, ranks = found.asked.copy(), self.ranking.queue[:0]
        for rung in self.ladder.rungs[number:]:
            claims = self.ladder.claims(rung, found, climb.defects)
            depth = max(_depth_to_pass(rung, claim, found, climb.open[number]) for claim in claims)
            draw = rung.queue[:depth]
            ranks = np.append(ranks, draw[~taken[draw]])
            taken[draw] = True
            if len(ranks) >= length:
                return ranks
        return np.append(ranks, rung.queue[~taken[rung.queue]][: (length - len(ranks)) // 2])

    def _most_doubted(self, found: JudgeFlags, cut: int, length: int) -> Positions:
        left = cut + np.flatnonzero(~found.asked[cut:])
        chosen = np.zeros_like(found.asked)
        chosen[left[-max(length, len(left)) // 2 :]] = True
        return self.ranking.queue[chosen[self.ranking.queue]]

    def _advantage(self, number: int, found: JudgeFlags, climb: Climb, cut: int) -> float:
        """About how many more clips an answer decides when it is spent on this rung than on an open clip."""
        rung, level = self.ladder.rungs[number], climb.open[number]
        size, drawn = len(rung.queue), found.start_of(rung.queue)
        height = size / len(self.ladder.rungs[self.ladder.first].queue)
        pace, depth = math.inf, 0
        for claim in self.ladder.claims(rung, found, climb.defects):
            if not rung.shows(claim, found, level):
                pace = min(pace, _pace(size, claim, drawn, level, height))
                depth = max(depth, _depth_to_pass(rung, claim, found, level))
        ahead = rung.queue[len(drawn) : depth]
        new = ahead[~found.asked[ahead]]
        if not len(new):
            return 0.0
        # A pass makes the next rungs cheap, so they count towards its gain.
        gain = 2 * int((~found.asked[cut : size + size // 4]).sum())
        # Answers already in hand cost nothing, and one about an accepted clip decides nothing by itself.
        return gain * pace * len(ahead) / len(new) - float((new < cut).mean())


def _pace(size: int, claim: Claim, drawn: Positions, level: float, height: float) -> float:
    """The share of the missing evidence that one more answer is expected to bring."""
    count, hits = len(drawn), int(claim.marks[drawn].sum())
    if hits > claim.most:
        return 0.0
    limit = min(0.99, (claim.most + 1 - hits) / (size - count))
    shares = (np.arange(200) + 0.5) / 200 * min(1, 8 * limit)
    # The prior is a gamma law, which expects more errors of a higher rung.
    belief = (
        (hits + 0.8 * height - 0.5) * np.log(shares) + (count - hits) * np.log1p(-shares) - shares / limit
    )
    belief = np.exp(belief - belief.max())
    gained = (rel_entr(shares, limit) + rel_entr(1 - shares, 1 - limit)) * (shares < limit)
    so_far = float(evidence(size, claim.most + 1, count, hits, claim.bet))
    return float(belief @ gained / belief.sum()) / (needed(level) - max(so_far, -3))


def _depth_to_pass(rung: Rung, claim: Claim, found: JudgeFlags, level: float) -> int:
    """How far down its queue the rung would pass, if no further answer were against it."""
    size = len(rung.queue)
    from_nothing = math.ceil(2 * needed(level) * size / (claim.most + 1))
    reach = min(size, 2 * len(found.start_of(rung.queue)) + from_nothing)
    hits = np.cumsum(claim.marks[rung.queue[:reach]])
    passes = evidence(size, claim.most + 1, np.arange(1, reach + 1), hits, claim.bet) >= needed(level)
    return min(reach, unbroken(~passes) + 1)
