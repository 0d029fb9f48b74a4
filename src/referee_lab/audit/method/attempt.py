"""One frozen set of scores and promises, and what the judge's answers to its draw support."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from referee_lab.audit.method.allocation import Spending
from referee_lab.audit.method.fixed_sample import FixedDraw
from referee_lab.audit.method.promises import Promises
from referee_lab.audit.method.ranking import Flags, JudgeFlags, Positions, Ranking, shuffled
from referee_lab.audit.method.sequential import Ladder

__all__ = ["NO_ANSWER", "UNASKED", "Attempt", "Bounds", "Promises", "fewest_answers", "fingerprint"]

NO_ANSWER = -1  # In `answers`: the referee gave none. In `verdicts`: the judge could not tell.
UNASKED = -2  # In `verdicts`.


@dataclass(frozen=True)
class Bounds:
    """The bounds hold together with the promises, but for a `missed_bound` that no `max_missed` asked for.

    That one holds on its own, at the same confidence.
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


def fingerprint(
    scores: ArrayLike,
    answers: ArrayLike,
    passing: ArrayLike,
    promises: Promises,
    budgeted: bool,
    seen: ArrayLike,
) -> str:
    """A hash of all that an attempt freezes."""
    missed = -1 if promises.max_missed is None else promises.max_missed
    terms = [promises.max_error, missed, promises.confidence, budgeted]
    digest = hashlib.sha256()
    for part in (scores, answers, passing, terms, seen):
        # Zero and NaN each have several bit patterns, which a file does not keep apart.
        numbers = np.asarray(part, float)
        plain = np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype("<f8")
        digest.update(hashlib.sha256(plain.tobytes()).digest())
    return digest.hexdigest()


def fewest_answers(clips: int, promises: Promises) -> int:
    """With a smaller budget than this, no clip can be accepted."""
    ranking = Ranking(np.arange(clips), np.ones(clips, bool), clips, 0)
    return Ladder(ranking, promises).fewest_answers()


class Attempt:
    """A higher score means more doubt. `answers` are codes, and `passing` has a flag for each code.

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
        self._ladder = Ladder(ranking, promises)
        self._method = Spending(self._ladder) if budgeted else FixedDraw(ranking, promises)

    def passes(self, codes: Positions) -> Flags:
        """Which of these answers or verdicts pass. `NO_ANSWER` and `UNASKED` do not."""
        return np.append(self.passing, [False, False])[codes]

    def standing(
        self, verdicts: ArrayLike, disputed: ArrayLike | None = None, budget_left: int | None = None
    ) -> Bounds:
        """What the answers so far support, and what to ask next. It depends on nothing but the arguments.

        A disputed clip counts as the referee's error, whatever its verdict.
        """
        found = self._findings(np.asarray(verdicts, np.intp), disputed)
        outcome = self._method.outcome(found)
        trusted = outcome.trusted & ~found.asked
        count = int(trusted.sum())
        errors = min(outcome.errors, count)
        wanted = outcome.wanted[~found.asked[outcome.wanted]]
        limit = len(found.asked) if budget_left is None else max(0, budget_left)
        accepted, drawn = np.zeros_like(self.seen), np.zeros_like(self.seen)
        accepted[self._by_rank[trusted]] = drawn[self._by_rank[outcome.drawn]] = True
        strata = np.zeros(len(self.seen), np.int8)
        strata[self._by_rank] = outcome.strata
        return Bounds(
            accepted=accepted,
            wanted=self._by_rank[wanted[:limit]],
            error_bound=errors / max(1, count + int(found.asked.sum() + self.seen.sum())),
            accepted_error_bound=errors / count if count else None,
            missed_bound=self._missed_bound(found, trusted),
            remaining=min(limit, max(len(wanted), outcome.remaining)),
            drawn=drawn,
            cut=float(self.scores[accepted].max()) if count else None,
            strata=strata,
        )

    def _findings(self, verdicts: Positions, disputed: ArrayLike | None) -> JudgeFlags:
        asked = verdicts != UNASKED
        doubtful = asked & (False if disputed is None else np.asarray(disputed, bool))
        cleared = self.passes(verdicts) & ~doubtful
        failed = (verdicts >= 0) & ~cleared & ~doubtful
        return JudgeFlags(
            asked=asked[self._by_rank],
            wrong=(asked & (verdicts != self.answers) | doubtful)[self._by_rank],
            missed=(asked & ~cleared)[self._by_rank] & self._ladder.ranking.passes,
            failed=failed[self._by_rank],
            disputed=doubtful[self._by_rank],
            failed_before=int(failed[self.seen].sum()),
        )

    def _missed_bound(self, found: JudgeFlags, accepted: Flags) -> float:
        if self.promises.max_missed is None:
            return self._ladder.missed_bound(found, accepted)
        passing = int((accepted & self._ladder.ranking.passes).sum())
        at_worst = passing / max(1, passing + found.defects)
        return min(self.promises.max_missed, at_worst)
