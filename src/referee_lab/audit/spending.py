"""With a budget: what to ask next, and what the answers so far let us accept.

The rounds never depend on the budget, which only cuts them short. So a larger one goes on with the same draw.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from referee_lab.audit.ladder import Claim, Climb, Ladder, Rung, corrected
from referee_lab.audit.promises import allowed
from referee_lab.audit.ranking import Findings, Outcome, Positions, unbroken
from referee_lab.audit.urn import evidence, needed

GROWTH, WORTH, PRIOR, POWER, LEAST, BOOST, CAP = 6, 0.02, 1.0, 3.0, 12, 2, 2


class Cut(NamedTuple):
    rank: int
    errors: int
    rung: int


class Spending:
    def __init__(self, ladder: Ladder) -> None:
        self.ladder, self.ranking, self.promises = ladder, ladder.ranking, ladder.promises
        # Each round follows from the findings before it, so a replay need not work it out again.
        self._rounds: dict[bytes, Positions] = {}

    def outcome(self, found: Findings) -> Outcome:
        cut = self._cut(found, self.ladder.climb(found))
        rung = self.ladder.rungs[cut.rung]
        ranks = np.arange(len(found.asked))
        left = int((~found.asked[cut.rank :]).sum())
        wanted = self._replay(found) if left else ranks[:0]
        strata = (ranks < len(rung.queue)).astype(np.int8)
        return Outcome(ranks < cut.rank, cut.errors, found.start_of(rung.queue), strata, wanted, left)

    def _replay(self, found: Findings) -> Positions:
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

    def _cut(self, found: Findings, climb: Climb) -> Cut:
        """The highest cut that keeps the promises, going by any one rung's bounds."""
        rungs = self.ladder.rungs
        best = Cut(0, 0, self.ladder.first)
        for number in [*([] if climb.passed is None else [climb.passed]), *climb.open]:
            hidden = []
            for claim in self.ladder.claims(rungs[number], found, climb.defects):
                most = claim.most
                if number in climb.open:
                    most = max(most, rungs[number].sample(claim, found).most(climb.open[number]))
                hidden.append(max(0, most - corrected(claim, found, rungs[number])))
            best = max(best, self._stretch(number, hidden, found, climb.defects))
        return best

    def _stretch(self, number: int, hidden: list[int], found: Findings, defects: int) -> Cut:
        """Above the rung, clips are accepted as if all were wrong, for as long as the promises have room."""
        size = len(self.ladder.rungs[number].queue)
        unjudged = size + np.flatnonzero(~found.asked[size : self.ranking.answered])
        decided = self.ranking.seen + size + int(found.asked[size:].sum())

        def too_many(more: int) -> bool:
            if hidden[0] + more > allowed(self.promises.max_error, decided + more):
                return True
            share = self.promises.max_missed
            passing = self.ranking.passes[unjudged[:more]].sum()
            return share is not None and bool(hidden[1] + passing > allowed(share, defects))

        more = bisect_left(range(len(unjudged) + 1), True, key=too_many) - 1
        if more < 0:
            return Cut(0, 0, -1)
        rank = int(unjudged[more]) if more < len(unjudged) else self.ranking.answered
        return Cut(rank, hidden[0] + more, number)

    def _next_round(self, found: Findings) -> Positions:
        climb = self.ladder.climb(found)
        cut, spent = self._cut(found, climb).rank, found.answers
        least = max(LEAST, spent // GROWTH)
        if self.promises.max_missed is not None:
            # The more defects the pool is known to hold, the more may be missed.
            suspects = self.ladder.suspects
            if found.asked[suspects].sum() < min(len(suspects), 20 + spent // 10):
                return suspects[~found.asked[suspects]][: max(20, least)]
        gains = {number: round(self._advantage(number, found, climb, cut), 6) for number in climb.open}
        first = max(gains, key=gains.__getitem__, default=0)
        if not gains or gains[first] < WORTH:
            return self._most_doubted(found, cut, least)
        if self.ladder.first in gains and not self._begun(found):
            return self._climbing(self.ladder.first, found, climb, LEAST)
        # In a short round, a test that is going badly shows it before much is spent.
        return self._climbing(first, found, climb, least)[: CAP * least]

    def _begun(self, found: Findings) -> bool:
        return len(found.start_of(self.ladder.rungs[self.ladder.first].queue)) >= LEAST

    def _climbing(self, number: int, found: Findings, climb: Climb, least: int) -> Positions:
        """What this rung lacks to pass, and then those above it, until the round is long enough."""
        taken, ranks = found.asked.copy(), self.ranking.queue[:0]
        for rung in self.ladder.rungs[number:]:
            claims = self.ladder.claims(rung, found, climb.defects)
            draw = rung.queue[
                : max(_depth_to_pass(rung, claim, found, climb.open[number]) for claim in claims)
            ]
            ranks = np.append(ranks, draw[~taken[draw]])
            taken[draw] = True
            if len(ranks) >= least:
                return ranks
        return np.append(ranks, rung.queue[~taken[rung.queue]][: (least - len(ranks)) // 2])

    def _most_doubted(self, found: Findings, cut: int, least: int) -> Positions:
        left = cut + np.flatnonzero(~found.asked[cut:])
        chosen = np.zeros_like(found.asked)
        chosen[left[-max(least // 2, len(left) // 2) :]] = True
        return self.ranking.queue[chosen[self.ranking.queue]]

    def _advantage(self, number: int, found: Findings, climb: Climb, cut: int) -> float:
        """About how many more clips an answer decides when it is spent on this rung than on an open clip."""
        rung, level = self.ladder.rungs[number], climb.open[number]
        size, drawn = len(rung.queue), found.start_of(rung.queue)
        pace, depth = math.inf, 0
        for claim in self.ladder.claims(rung, found, climb.defects):
            if not rung.sample(claim, found).shows_at_most(claim.most, level):
                hits = int(claim.marks[drawn].sum())
                pace = min(pace, _pace(size, claim, len(drawn), hits, level, size / self.ranking.answered))
                depth = max(depth, _depth_to_pass(rung, claim, found, level))
        ahead = rung.queue[len(drawn) : depth]
        new = ahead[~found.asked[ahead]]
        if not len(new):
            return 0.0
        # Answers already in hand cost nothing, and one about an accepted clip decides nothing by itself.
        gain = int((~found.asked[cut:size]).sum())
        return BOOST * gain * pace * len(ahead) / len(new) - float((new < cut).mean())


def _pace(size: int, claim: Claim, drawn: int, hits: int, level: float, height: float) -> float:
    """The share of the missing evidence that one more answer is expected to bring."""
    limit = min(0.99, (claim.most + 1 - hits) / (size - drawn))
    if limit <= 0:
        return 0.0
    shares = (np.arange(200) + 0.5) / 200 * min(1, 8 * limit)
    shape = 0.5 + POWER * height
    belief = (hits + shape - 1) * np.log(shares) + (drawn - hits) * np.log1p(-shares) - shares / limit / PRIOR
    belief = np.exp(belief - belief.max())
    gained = (rel_entr(shares, limit) + rel_entr(1 - shares, 1 - limit)) * (shares < limit)
    so_far = float(evidence(size, claim.most + 1, drawn, hits, claim.bet))
    return float(belief @ gained / belief.sum()) / (needed(level) - max(so_far, -3))


def _depth_to_pass(rung: Rung, claim: Claim, found: Findings, level: float) -> int:
    """How far down its queue the rung would pass, if no further answer were against it."""
    size = len(rung.queue)
    reach = min(
        size, 2 * len(found.start_of(rung.queue)) + math.ceil(2 * needed(level) * size / (claim.most + 1))
    )
    hits = np.cumsum(claim.marks[rung.queue[:reach]])
    passes = evidence(size, claim.most + 1, np.arange(1, reach + 1), hits, claim.bet) >= needed(level)
    return min(reach, unbroken(~passes) + 1)
