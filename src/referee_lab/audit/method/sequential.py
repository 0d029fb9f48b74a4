"""With a budget: fixed-sequence tests of nested thresholds, which hold wherever the judge stops."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from referee_lab.audit.method.defects import fewest_defects
from referee_lab.audit.method.hypergeometric import BetaPrior, ConfidenceSequence, well_below
from referee_lab.audit.method.promises import Promises, allowed
from referee_lab.audit.method.ranking import Flags, JudgeFlags, Positions, Ranking

# Shares of the risk, by the number of thresholds below the top. Testing starts at about a quarter of the
# pool. The top serves where the least doubted clips hold errors, and the bottom where few clips are any good.
ALPHA_SHARES = {0: 0.02, 27: 0.96, 50: 0.02}
# Much of a set that is allowed fewer errors would have to be judged to pass it.
_FEWEST_ALLOWED_ERRORS = 8
# What the tests keep of the risk, beside a lower bound on the number of defects.
_BESIDE_MAX_MISSED, _BESIDE_DEFAULT = 0.8, 0.9
_FEW_MISSES = BetaPrior(0.5, 10)


class Claim(NamedTuple):
    """That at most `most` marked clips lie below a threshold."""

    marks: Flags
    most: int
    prior: BetaPrior


@dataclass(frozen=True)
class Threshold:
    """The least doubted clips, as many as `queue` holds."""

    queue: Positions
    alpha_share: float

    def sample(self, claim: Claim, found: JudgeFlags) -> ConfidenceSequence:
        return ConfidenceSequence(len(self.queue), claim.marks[found.start_of(self.queue)], claim.prior)

    def shows(self, claim: Claim, found: JudgeFlags, level: float) -> bool:
        return self.sample(claim, found).shows_at_most(claim.most, level)

    def put_right(self, marks: Flags, found: JudgeFlags) -> int:
        """Count its marked clips that the judge has seen. A disputed one earns no credit."""
        return int((marks & ~found.disputed)[: len(self.queue)].sum())


class SequenceState(NamedTuple):
    """Which thresholds have passed, and which are under test."""

    passed: list[int]  # The highest threshold that has passed, if any has.
    open: dict[int, float]  # The thresholds above it that are being tested, and at which level.
    defects: int  # The pool holds at least so many. It is 0 where nothing is promised of misses.


class Cutoff(NamedTuple):
    """The rank below which clips are accepted."""

    rank: int
    errors: int  # The unjudged clips below it hold at most so many.
    threshold: int  # Whose draw shows that.


class ThresholdTests:
    """The nested thresholds of one attempt, with the share of the risk that each has."""

    def __init__(self, ranking: Ranking, promises: Promises) -> None:
        self.ranking, self.promises = ranking, promises
        queues = [ranking.answered_queue]
        while len(queues) <= max(ALPHA_SHARES):
            size = len(queues[-1]) * 20 // 21
            if allowed(promises.max_error, size) < _FEWEST_ALLOWED_ERRORS:
                break
            queues.append(queues[-1][queues[-1] < size])
        shares = [0.0] * len(queues)
        for steps_down, share in ALPHA_SHARES.items():
            shares[min(steps_down, len(queues) - 1)] += share
        self.thresholds = [Threshold(*pair) for pair in zip(queues, shares, strict=True)][::-1]
        self.first = int(np.argmax(shares[::-1]))
        kept = _BESIDE_DEFAULT if promises.default_missed else _BESIDE_MAX_MISSED
        self._risk_beside_bound = promises.risk * kept

    def _risk(self, defects: int) -> float:
        """Return the risk that the thresholds share."""
        if self.promises.needs_miss_test(defects, self.ranking.clips):
            return self._risk_beside_bound
        return self.promises.risk

    def tests_misses(self, threshold: Threshold, defects: int) -> bool:
        """Tell whether this threshold needs a claim on misses. A low one's claim on errors may imply it."""
        if not self.promises.needs_miss_test(defects, self.ranking.clips):
            return False
        floor = self.promises.allowed_misses(0, self.ranking.clips)
        return not self.promises.default_missed or self._allowed_errors(threshold) > floor

    def claims(self, threshold: Threshold, found: JudgeFlags, defects: int) -> list[Claim]:
        """Return what a threshold must show: few errors, and then few misses where those are tested."""
        claims = [self._on_errors(threshold, found.wrong)]
        if self.tests_misses(threshold, defects):
            clips, suspects = self.ranking.clips, len(self.ranking.suspects)
            # A prior is fixed before the draw, so it can't rest on `defects`.
            if (share := self.promises.max_missed) is not None:
                guess = share * max(suspects, clips / 20)
            else:
                guess = self.promises.allowed_misses(suspects // 2, clips) + 1
            prior = well_below(guess / max(1, len(threshold.queue)))
            claims.append(Claim(found.missed, self.promises.allowed_misses(defects, clips), prior))
        return claims

    def _allowed_errors(self, threshold: Threshold) -> int:
        return allowed(self.promises.max_error, len(threshold.queue) + self.ranking.seen)

    def _on_errors(self, threshold: Threshold, wrong: Flags) -> Claim:
        errors = self._allowed_errors(threshold)
        return Claim(wrong, errors, well_below((errors + 1) / max(1, len(threshold.queue))))

    def run(self, found: JudgeFlags) -> SequenceState:
        """Test each threshold at its own alpha, plus the level of the one below once that has passed."""
        defects = 0
        if self.promises.needs_miss_test(0, self.ranking.clips):
            bound_level = self.promises.risk - self._risk_beside_bound
            defects = fewest_defects(self.ranking.suspects, found, bound_level)
        state, level, risk = SequenceState([], {}, defects), 0.0, self._risk(defects)
        for number, threshold in enumerate(self.thresholds):
            if not (level := level + threshold.alpha_share * risk):
                continue
            claims = self.claims(threshold, found, defects)
            if all(threshold.shows(claim, found, level) for claim in claims):
                state = SequenceState([number], {}, defects)
            else:
                state.open[number], level = level, 0.0
        return state

    def cut(self, found: JudgeFlags, state: SequenceState) -> Cutoff:
        """Return how many of the least doubted clips can be accepted, by any one threshold's bounds."""
        cuts = []
        for number in [*state.passed, *state.open]:
            threshold = self.thresholds[number]
            errors, *misses = self.claims(threshold, found, state.defects)
            if level := state.open.get(number):
                # An open threshold's level pays for one bound only, so its other claim must have passed.
                room = allowed(self.promises.max_error, self._decided(threshold, found))
                usable = errors._replace(most=room + threshold.put_right(errors.marks, found))
                if not all(threshold.shows(claim, found, level) for claim in (usable, *misses)):
                    continue
                errors = errors._replace(most=max(errors.most, threshold.sample(errors, found).most(level)))
            hidden = [
                max(0, claim.most - threshold.put_right(claim.marks, found)) for claim in (errors, *misses)
            ]
            # Without a claim on misses, every hidden error may be one.
            hidden_errors, hidden_misses = hidden[0], hidden[-1]
            if hidden_misses <= self.promises.allowed_misses(state.defects, self.ranking.clips):
                cuts.append(self._stretched(number, hidden_errors, hidden_misses, found, state.defects))
        return max(cuts, default=Cutoff(0, 0, self.first))

    def _decided(self, threshold: Threshold, found: JudgeFlags) -> int:
        return self.ranking.seen + len(threshold.queue) + int(found.asked[len(threshold.queue) :].sum())

    def _stretched(self, number: int, errors: int, misses: int, found: JudgeFlags, defects: int) -> Cutoff:
        """Accept clips above the threshold as if all were wrong, for as long as the promises have room."""
        size = len(self.thresholds[number].queue)
        unjudged = size + np.flatnonzero(~found.asked[size : self.ranking.answered])
        decided = self._decided(self.thresholds[number], found)
        allowed_misses = self.promises.allowed_misses(defects, self.ranking.clips)

        def too_many(more: int) -> bool:
            if errors + more > allowed(self.promises.max_error, decided + more):
                return True
            return misses + int(self.ranking.passes[unjudged[:more]].sum()) > allowed_misses

        more = bisect_left(range(len(unjudged) + 1), True, key=too_many) - 1
        rank = int(unjudged[more]) if more < len(unjudged) else self.ranking.answered
        return Cutoff(rank, errors + more, number)

    def missed_bound(self, found: JudgeFlags, accepted: Flags) -> float:
        """Bound the share of the defects that are accepted as passing, however the clips were chosen."""
        passing = np.flatnonzero(accepted & self.ranking.passes)
        if not len(passing):
            return 0.0
        level, suspects = self.promises.risk / 2 / len(self.thresholds), self.ranking.suspects

        def by(threshold: Threshold) -> float:
            hidden = threshold.sample(Claim(found.missed, 0, _FEW_MISSES), found).most(level)
            above = int((passing >= len(threshold.queue)).sum())
            misses = min(len(passing), max(0, hidden - threshold.put_right(found.missed, found)) + above)
            defects = fewest_defects(suspects[suspects < len(threshold.queue)], found, level)
            return misses / max(1, misses + defects)

        # The threshold that holds all of them may have had few answers yet.
        holding = bisect_left(self.thresholds, passing[-1] + 1, key=lambda threshold: len(threshold.queue))
        return min(map(by, self.thresholds[max(0, holding - 1) : holding + 1]))

    def fewest_answers(self) -> int:
        """Return the answers that the first test of errors takes to pass, if the referee is never wrong."""
        threshold = self.thresholds[self.first]
        claim = self._on_errors(threshold, np.zeros(len(threshold.queue), bool))

        def passes(drawn: int) -> bool:
            sample = ConfidenceSequence(len(threshold.queue), claim.marks[:drawn], claim.prior)
            return sample.shows_at_most(claim.most, threshold.alpha_share * self._risk(0))

        return bisect_left(range(len(threshold.queue)), True, key=passes)
