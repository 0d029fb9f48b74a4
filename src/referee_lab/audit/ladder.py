"""Tests of ever larger sets of the least doubted clips, which hold wherever the judge stops."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from referee_lab.audit.promises import Promises, allowed
from referee_lab.audit.ranking import Findings, Flags, Positions, Ranking
from referee_lab.audit.urn import ANY_SHARE, Bet, Sample, well_below

STAKES = {0: 0.025, 26: 0.95, 48: 0.025}
STEP = 20
SMALL = 6


class Claim(NamedTuple):
    """That a rung holds at most `most` marked clips."""

    marks: Flags
    most: int
    bet: Bet


@dataclass(frozen=True)
class Rung:
    """The least doubted clips, as many as `queue` holds."""

    queue: Positions
    stake: float  # Its own share of the risk.

    def sample(self, claim: Claim, found: Findings) -> Sample:
        return Sample(len(self.queue), claim.marks[found.start_of(self.queue)], claim.bet)


class Climb(NamedTuple):
    passed: int | None  # The highest rung that has passed.
    open: dict[int, float]  # The rungs above it that are being tested, and at which level.
    defects: int  # The pool holds at least so many. It is 0 without `max_missed`.


class Ladder:
    def __init__(self, ranking: Ranking, promises: Promises) -> None:
        self.ranking, self.promises = ranking, promises
        queues = [ranking.answered_queue]
        self.suspects = queues[0][~ranking.passes[queues[0]]]
        # Most of a smaller set would have to be judged to pass it.
        smallest = SMALL / promises.max_error
        while len(queues) <= max(STAKES) and (size := len(queues[-1]) * (STEP - 1) // STEP) >= smallest:
            queues.append(queues[-1][queues[-1] < size])
        stakes = [0.0] * len(queues)
        for steps_down, stake in STAKES.items():
            stakes[min(steps_down, len(queues) - 1)] += stake
        self.rungs = [Rung(queue, stake) for queue, stake in zip(queues, stakes, strict=True)][::-1]
        self.first = int(np.argmax(stakes[::-1]))
        self.risk = promises.risk * (1 if promises.max_missed is None else 0.8)

    def fewest_answers(self) -> int:
        """For the first test to pass, were the referee never wrong."""
        rung = self.rungs[self.first]
        claim = self._error_claim(rung, np.zeros(len(rung.queue), bool))

        def passes(drawn: int) -> bool:
            sample = Sample(len(rung.queue), claim.marks[:drawn], claim.bet)
            return sample.shows_at_most(claim.most, rung.stake * self.risk)

        return bisect_left(range(len(rung.queue)), True, key=passes)

    def _error_claim(self, rung: Rung, wrong: Flags) -> Claim:
        errors = allowed(self.promises.max_error, len(rung.queue) + self.ranking.seen)
        return Claim(wrong, errors, well_below((errors + 1) / max(1, len(rung.queue))))

    def unjudged_defects(self, found: Findings, level: float) -> int:
        """A lower bound, from the draw of the clips that the referee failed."""
        draw = found.start_of(self.suspects)
        sound = Sample(len(self.suspects), ~found.failed[draw], ANY_SHARE).most(level)
        return max(0, len(self.suspects) - sound - int(found.failed[self.suspects].sum()))

    def claims(self, rung: Rung, found: Findings, defects: int) -> list[Claim]:
        size, promises = len(rung.queue), self.promises
        claims = [self._error_claim(rung, found.wrong)]
        if promises.max_missed is not None:
            # A bet is laid before the draw, so it can't rest on `defects`.
            guess = promises.max_missed * max(len(self.suspects), self.ranking.clips / 20)
            bet = well_below(guess / max(1, size))
            claims.append(Claim(found.missed, allowed(promises.max_missed, defects), bet))
        return claims

    def climb(self, found: Findings) -> Climb:
        """Each rung is tested at its own stake, and at that of the rung below once that has passed."""
        defects = 0
        if self.promises.max_missed is not None:
            defects = found.defects
            defects += self.unjudged_defects(found, self.promises.risk - self.risk)
        passed, level = None, 0.0
        waiting: dict[int, float] = {}
        for number, rung in enumerate(self.rungs):
            level += rung.stake * self.risk
            if not level:
                continue
            claims = self.claims(rung, found, defects)
            if all(rung.sample(claim, found).shows_at_most(claim.most, level) for claim in claims):
                passed, waiting = number, {}
            else:
                waiting[number], level = level, 0.0
        return Climb(passed, waiting, defects)

    def missed_bound(self, found: Findings, accepted: Flags) -> float:
        """On the share of the defects that are accepted with a passing answer, however those were chosen."""
        passing = np.flatnonzero(accepted & self.ranking.passes)
        if not len(passing):
            return 0.0
        rung = next(rung for rung in self.rungs if len(rung.queue) > passing[-1])
        level = self.promises.risk / 2
        claim = Claim(found.missed, 0, Bet(0.5, 10))
        hidden = rung.sample(claim, found).most(level / len(self.rungs)) - corrected(claim, found, rung)
        misses = min(len(passing), max(0, hidden))
        others = found.defects + self.unjudged_defects(found, level)
        return misses / max(1, misses + others)


def corrected(claim: Claim, found: Findings, rung: Rung) -> int:
    """The rung's marked clips that the judge has seen. A disputed one earns no credit."""
    return int((claim.marks & ~found.disputed)[: len(rung.queue)].sum())
