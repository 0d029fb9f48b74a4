"""Tests of ever larger sets of the least doubted clips, which hold wherever the judge stops."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.hypergeometric import ANY_SHARE, Bet, HypergeometricSample, well_below
from referee_lab.audit.method.promises import Promises, allowed
from referee_lab.audit.method.ranking import Flags, JudgeFlags, Positions, Ranking

# Shares of the risk, by the number of rungs below the top. The climb starts at about a quarter of the pool.
# The top serves where the least doubted clips hold errors, and the bottom where few clips are any good.
STAKES = {0: 0.02, 27: 0.96, 50: 0.02}


class Claim(NamedTuple):
    """That a rung holds at most `most` marked clips."""

    marks: Flags
    most: int
    bet: Bet


@dataclass(frozen=True)
class Rung:
    """The least doubted clips, as many as `queue` holds."""

    queue: Positions
    stake: float

    def sample(self, claim: Claim, found: JudgeFlags) -> HypergeometricSample:
        return HypergeometricSample(len(self.queue), claim.marks[found.start_of(self.queue)], claim.bet)

    def shows(self, claim: Claim, found: JudgeFlags, level: float) -> bool:
        return self.sample(claim, found).shows_at_most(claim.most, level)

    def put_right(self, marks: Flags, found: JudgeFlags) -> int:
        """Its marked clips that the judge has seen. A disputed one earns no credit."""
        return int((marks & ~found.disputed)[: len(self.queue)].sum())


class Climb(NamedTuple):
    passed: list[int]  # The highest rung that has passed, if any has.
    open: dict[int, float]  # The rungs above it that are being tested, and at which level.
    defects: int  # The pool holds at least so many. It is 0 without `max_missed`.


class Cut(NamedTuple):
    rank: int
    errors: int  # The unjudged clips below it hold at most so many.
    rung: int  # Whose draw shows that.


class Ladder:
    def __init__(self, ranking: Ranking, promises: Promises) -> None:
        self.ranking, self.promises = ranking, promises
        queues = [ranking.answered_queue]
        self.suspects = queues[0][~ranking.passes[queues[0]]]  # The referee failed these.
        while len(queues) <= max(STAKES):
            size = len(queues[-1]) * 20 // 21
            if allowed(promises.max_error, size) < 8:
                break  # Much of so small a set would have to be judged to pass it.
            queues.append(queues[-1][queues[-1] < size])
        stakes = [0.0] * len(queues)
        for steps_down, stake in STAKES.items():
            stakes[min(steps_down, len(queues) - 1)] += stake
        self.rungs = [Rung(queue, stake) for queue, stake in zip(queues, stakes, strict=True)][::-1]
        self.first = int(np.argmax(stakes[::-1]))
        # The rest of the risk goes to the bound on the number of defects.
        self._risk = promises.risk * (1 if promises.max_missed is None else 0.8)

    def claims(self, rung: Rung, found: JudgeFlags, defects: int) -> list[Claim]:
        claims = [self._on_errors(rung, found.wrong)]
        if (share := self.promises.max_missed) is not None:
            # A bet is laid before the draw, so it can't rest on `defects`.
            guess = share * max(len(self.suspects), self.ranking.clips / 20) / max(1, len(rung.queue))
            claims.append(Claim(found.missed, allowed(share, defects), well_below(guess)))
        return claims

    def _on_errors(self, rung: Rung, wrong: Flags) -> Claim:
        errors = allowed(self.promises.max_error, len(rung.queue) + self.ranking.seen)
        return Claim(wrong, errors, well_below((errors + 1) / max(1, len(rung.queue))))

    def climb(self, found: JudgeFlags) -> Climb:
        """Each rung is tested at its own stake, plus the level of the rung below once that has passed."""
        defects = 0
        if self.promises.max_missed is not None:
            defects = _fewest_defects(self.suspects, found, self.promises.risk - self._risk)
        climb, level = Climb([], {}, defects), 0.0
        for number, rung in enumerate(self.rungs):
            if not (level := level + rung.stake * self._risk):
                continue
            claims = self.claims(rung, found, defects)
            if all(rung.shows(claim, found, level) for claim in claims):
                climb = Climb([number], {}, defects)
            else:
                climb.open[number], level = level, 0.0
        return climb

    def cut(self, found: JudgeFlags, climb: Climb) -> Cut:
        """The highest that keeps the promises, going by any one rung's bounds."""
        cuts = []
        for number in [*climb.passed, *climb.open]:
            rung = self.rungs[number]
            errors, *misses = self.claims(rung, found, climb.defects)
            if level := climb.open.get(number):
                # An open rung's level pays for one bound only, so its other claim must have passed.
                room = allowed(self.promises.max_error, self._decided(rung, found))
                usable = errors._replace(most=room + rung.put_right(errors.marks, found))
                if not all(rung.shows(claim, found, level) for claim in (usable, *misses)):
                    continue
                errors = errors._replace(most=max(errors.most, rung.sample(errors, found).most(level)))
            hidden = [max(0, claim.most - rung.put_right(claim.marks, found)) for claim in (errors, *misses)]
            cuts.append(self._stretched(number, hidden, found, climb.defects))
        return max(cuts, default=Cut(0, 0, self.first))

    def _decided(self, rung: Rung, found: JudgeFlags) -> int:
        return self.ranking.seen + len(rung.queue) + int(found.asked[len(rung.queue) :].sum())

    def _stretched(self, number: int, hidden: list[int], found: JudgeFlags, defects: int) -> Cut:
        """Above the rung, clips are accepted as if all were wrong, for as long as the promises have room."""
        size = len(self.rungs[number].queue)
        unjudged = size + np.flatnonzero(~found.asked[size : self.ranking.answered])
        decided = self._decided(self.rungs[number], found)
        max_error, max_missed = self.promises.max_error, self.promises.max_missed

        def too_many(more: int) -> bool:
            if hidden[0] + more > allowed(max_error, decided + more):
                return True
            passing = int(self.ranking.passes[unjudged[:more]].sum())
            return max_missed is not None and hidden[1] + passing > allowed(max_missed, defects)

        more = bisect_left(range(len(unjudged) + 1), True, key=too_many) - 1
        rank = int(unjudged[more]) if more < len(unjudged) else self.ranking.answered
        return Cut(rank, hidden[0] + more, number)

    def missed_bound(self, found: JudgeFlags, accepted: Flags) -> float:
        """On the share of the defects that are accepted with a passing answer, however those were chosen."""
        passing = np.flatnonzero(accepted & self.ranking.passes)
        if not len(passing):
            return 0.0
        level = self.promises.risk / 2 / len(self.rungs)

        def by(rung: Rung) -> float:
            hidden = rung.sample(Claim(found.missed, 0, Bet(0.5, 10)), found).most(level)
            above = int((passing >= len(rung.queue)).sum())
            misses = min(len(passing), max(0, hidden - rung.put_right(found.missed, found)) + above)
            defects = _fewest_defects(self.suspects[self.suspects < len(rung.queue)], found, level)
            return misses / max(1, misses + defects)

        # The rung that holds all of them may have had few answers yet.
        holding = bisect_left(self.rungs, passing[-1] + 1, key=lambda rung: len(rung.queue))
        return min(map(by, self.rungs[max(0, holding - 1) : holding + 1]))

    def fewest_answers(self) -> int:
        """For the first test to pass, were the referee never wrong."""
        rung = self.rungs[self.first]
        claim = self._on_errors(rung, np.zeros(len(rung.queue), bool))

        def passes(drawn: int) -> bool:
            sample = HypergeometricSample(len(rung.queue), claim.marks[:drawn], claim.bet)
            return sample.shows_at_most(claim.most, rung.stake * self._risk)

        return bisect_left(range(len(rung.queue)), True, key=passes)


def _fewest_defects(suspects: Positions, found: JudgeFlags, level: float) -> int:
    """Those that the judge has failed, and a lower bound on the others in this queue of suspects."""
    sound = HypergeometricSample(len(suspects), ~found.failed[found.start_of(suspects)], ANY_SHARE).most(
        level
    )
    return found.defects + max(0, len(suspects) - sound - int(found.failed[suspects].sum()))
