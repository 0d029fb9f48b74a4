"""One frozen set of scores and promises, and what the judge's answers to its draw support."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from referee_lab.audit.method.allocation import Allocation
from referee_lab.audit.method.fixed_sample import FixedSample
from referee_lab.audit.method.promises import DEFAULT_MISSED_SHARE, Promises
from referee_lab.audit.method.ranking import Flags, JudgeFlags, MethodResult, Positions, Ranking, shuffled
from referee_lab.audit.method.sequential import ThresholdTests

__all__ = ["NO_ANSWER", "UNASKED", "Attempt", "Bounds", "Promises", "fewest_answers", "frozen_hash"]

NO_ANSWER = -1  # In `answers`: the referee gave none. In `judgements`: the judge could not tell.
UNASKED = -2  # In `judgements`.


@dataclass(frozen=True)
class Bounds:
    """What an attempt's answers support. The bounds hold together with the promises.

    Where nothing is promised of misses, `missed_bound` holds on its own, at the same confidence.
    """

    accepted: Flags  # Keeps the referee's answer, unseen.
    wanted: Positions  # The next round, in the order in which to ask. Empty when done.
    error_bound: float  # As a share of the clips that are accepted or judged.
    accepted_error_bound: float | None  # As a share of the accepted clips, if there are any.
    missed_bound: float | None
    remaining: int  # About how many more answers in all.
    drawn: Flags  # The random draw that counts so far.
    cut: float | None  # The highest score that is accepted.
    strata: NDArray[np.int8]  # `drawn` is uniform within each. Clips in stratum 0 had no such chance.
    drawing: bool  # Whether `wanted` may be part of a test. If not, it is the rest, above the cut.
    confirming: Flags  # Judged to confirm a drop, and in no test.
    errors: int  # The clips that the tests trust hold at most so many.
    put_right: int  # Of those, the ones that `confirming` answers have found.


def frozen_hash(
    scores: ArrayLike,
    answers: ArrayLike,
    passing: ArrayLike,
    promises: Promises,
    budgeted: bool,
    seen: ArrayLike,
) -> str:
    """Hash all that an attempt freezes."""
    missed = -1 if promises.max_missed is None else promises.max_missed
    terms = [promises.max_error, missed, promises.confidence, budgeted]
    if promises.default_missed:
        terms.append(float(DEFAULT_MISSED_SHARE))
    digest = hashlib.sha256()
    for part in (scores, answers, passing, terms, seen):
        # Zero and NaN each have several bit patterns, which a file does not keep apart.
        numbers = np.asarray(part, float)
        plain = np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8")
        digest.update(hashlib.sha256(plain.tobytes()).digest())
    return digest.hexdigest()


def fewest_answers(clips: int, promises: Promises) -> int:
    """Return the smallest budget with which any clip can be accepted."""
    ranking = Ranking(np.arange(clips), np.ones(clips, bool), clips, 0)
    return ThresholdTests(ranking, promises).fewest_answers()


class Attempt:
    """One frozen set of scores and promises, with its random queue.

    A higher score means more doubt. `answers` are codes, and `passing` has a flag for each code.
    The clips in `seen` were judged before the attempt opened: they count as judged, and certify nothing.
    Attempts on as many clips with the same `queue_seed` share one queue.
    """

    def __init__(
        self,
        scores: ArrayLike,
        answers: ArrayLike,
        passing: ArrayLike,
        promises: Promises,
        budgeted: bool,
        seen: ArrayLike,
        queue_seed: str,
    ) -> None:
        self.scores = np.asarray(scores, float)
        self.answers = np.asarray(answers, np.intp)
        self.passing = np.asarray(passing, bool)
        self.promises = promises
        self.budgeted = budgeted
        self.seen = np.asarray(seen, bool)
        self.queue = shuffled(len(self.scores), f"queue {queue_seed}")
        ties = shuffled(len(self.scores), f"ties {queue_seed}")
        unanswered = self.answers == NO_ANSWER
        self.order = order = ties[np.lexsort((self.scores[ties], unanswered[ties]))]
        """Every clip, from the least doubted to the most."""
        self._by_rank = order[~self.seen[order]]
        ranks = np.zeros_like(order)
        ranks[self._by_rank] = np.arange(len(self._by_rank))
        ranking = Ranking(
            queue=ranks[self.queue[~self.seen[self.queue]]],
            passes=self.passes(self.answers)[self._by_rank],
            answered=int((~self.seen & ~unanswered).sum()),
            seen=int(self.seen.sum()),
        )
        self._tests = ThresholdTests(ranking, promises)
        self._method = Allocation(self._tests) if budgeted else FixedSample(ranking, promises)

    def passes(self, codes: Positions) -> Flags:
        """Flag which of these answers or judgements pass. `NO_ANSWER` and `UNASKED` do not."""
        return np.append(self.passing, [False, False])[codes]

    def standing(
        self,
        judgements: ArrayLike,
        disputed: ArrayLike | None = None,
        budget_left: int | None = None,
        confirming: ArrayLike | None = None,
    ) -> Bounds:
        """Return what the answers so far support, and what to ask next. It depends on the arguments alone.

        A `disputed` clip counts as the referee's error, whatever its verdict. A `confirming` one was asked
        after the draw: it is no longer accepted, and neither enlarges the draw nor moves the cut.
        """
        found = self._flags(np.asarray(judgements, np.intp), disputed)
        untested = (
            np.zeros_like(self.seen) if confirming is None else np.asarray(confirming, bool) & ~self.seen
        )
        result, untested[self._by_rank] = self._result(found, untested[self._by_rank])
        trusted = result.trusted & ~found.asked
        count = int(trusted.sum())
        errors = min(result.errors, count)
        wanted = result.wanted[~found.asked[result.wanted]]
        limit = len(found.asked) if budget_left is None else max(0, budget_left)
        accepted, drawn = np.zeros_like(self.seen), np.zeros_like(self.seen)
        accepted[self._by_rank[trusted]] = drawn[self._by_rank[result.drawn]] = True
        strata = np.zeros(len(self.seen), np.int8)
        strata[self._by_rank] = result.strata
        return Bounds(
            accepted=accepted,
            wanted=self._by_rank[wanted[:limit]],
            error_bound=errors / max(1, count + int(found.asked.sum() + self.seen.sum())),
            accepted_error_bound=errors / count if count else None,
            missed_bound=self._missed_bound(found, trusted, errors),
            remaining=min(limit, max(len(wanted), result.remaining)),
            drawn=drawn,
            cut=float(self.scores[accepted].max()) if count else None,
            strata=strata,
            drawing=result.drawing,
            confirming=untested,
            errors=result.errors,
            put_right=int((result.trusted & untested[self._by_rank] & found.wrong & ~found.disputed).sum()),
        )

    def _result(self, found: JudgeFlags, confirming: Flags) -> tuple[MethodResult, Flags]:
        """Run the method without the confirming answers, but for those that it asks for itself."""
        tested = found.asked & ~confirming
        while True:
            result = self._method.result(found.among(tested))
            at_hand = result.wanted[(found.asked & ~tested)[result.wanted]]
            if not len(at_hand):
                return result, found.asked & ~tested
            tested = tested.copy()
            tested[at_hand] = True

    def _flags(self, judgements: Positions, disputed: ArrayLike | None) -> JudgeFlags:
        asked = judgements != UNASKED
        doubtful = asked & (False if disputed is None else np.asarray(disputed, bool))
        cleared = self.passes(judgements) & ~doubtful
        failed = (judgements >= 0) & ~cleared & ~doubtful
        return JudgeFlags(
            asked=asked[self._by_rank],
            wrong=(asked & (judgements != self.answers) | doubtful)[self._by_rank],
            missed=(asked & ~cleared)[self._by_rank] & self._tests.ranking.passes,
            failed=failed[self._by_rank],
            disputed=doubtful[self._by_rank],
            failed_before=int(failed[self.seen].sum()),
        )

    def _missed_bound(self, found: JudgeFlags, accepted: Flags, errors: int) -> float:
        """Bound the share of the defects that are accepted with a passing answer."""
        passing = int((accepted & self._tests.ranking.passes).sum())
        if self.promises.default_missed:
            floor, misses = self.promises.allowed_misses(0, len(self.seen)), min(passing, errors)
            promised = max(float(DEFAULT_MISSED_SHARE), floor / max(1, floor + found.defects))
            return min(promised, misses / max(1, misses + found.defects))
        if self.promises.max_missed is None:
            return self._tests.missed_bound(found, accepted)
        at_worst = passing / max(1, passing + found.defects)
        return min(self.promises.max_missed, at_worst)
