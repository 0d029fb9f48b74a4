"""One frozen set of scores and promises, and what the judge's answers to its draw support."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import hypergeom

NO_ANSWER = -1  # In `answers`: the referee gave none. In `verdicts`: the judge could not tell.
UNASKED = -2  # In `verdicts`.


@dataclass(frozen=True)
class Promises:
    max_error: float
    max_missed: float | None
    confidence: float


@dataclass(frozen=True)
class Standing:
    accepted: NDArray[np.bool_]
    wanted: NDArray[np.intp]
    error_bound: float
    accepted_error_bound: float | None
    missed_bound: float | None
    remaining: int
    drawn: NDArray[np.bool_]
    cut: float | None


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
        digest.update(hashlib.sha256((np.asarray(part, "<f8") + 0.0).tobytes()).digest())
    return digest.hexdigest()


def fewest_answers(clips: int, promises: Promises) -> int:
    """With a smaller budget than this, no clip can be accepted."""
    return min(clips, math.ceil(math.log(1 - promises.confidence) / math.log1p(-promises.max_error)))


def _keys(count: int, seed: str) -> NDArray[np.uint64]:
    return np.frombuffer(hashlib.shake_256(seed.encode()).digest(8 * count), "<u8")


class Attempt:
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
        self._queue = np.argsort(_keys(len(self.scores), f"queue {queue_seed}"), kind="stable")
        order = np.lexsort((_keys(len(self.scores), f"ties {queue_seed}"), self.scores))
        self._eligible = ~self.seen & (self.answers != NO_ANSWER)
        self._order = order[self._eligible[order]]

    def standing(
        self, verdicts: ArrayLike, disputed: ArrayLike | None = None, budget_left: int | None = None
    ) -> Standing:
        """What the answers so far support, and what to ask next."""
        said = np.asarray(verdicts, np.intp)
        asked = (said != UNASKED) | self.seen
        wrong = said != self.answers
        if disputed is not None:
            wrong |= np.asarray(disputed, bool)
        promises, total, size = self.promises, len(said), len(self._order)
        allowed = int(promises.max_error * total) if promises.max_missed is None else 0
        count = min(size, math.ceil(0.585 * (total**2 / promises.max_error) ** (1 / 3)))
        if self.budgeted:
            count = min(count, 2 * fewest_answers(total, promises))
        draw = self._queue[self._eligible[self._queue]][:count]
        accepted, drawn = np.zeros(total, bool), np.zeros(total, bool)
        wanted = draw[~asked[draw]]
        if size and not len(wanted):
            drawn[draw] = True
            k = np.arange(count)
            chance = hypergeom.cdf(k, size, np.minimum(allowed + 1 + k, size), count)
            spare = int(np.argmax(chance > 1 - promises.confidence)) - 1
            errors = np.flatnonzero((drawn & wrong)[self._order])
            if spare >= 0 and not self.budgeted:
                accepted[self._order[: errors[spare] if spare < len(errors) else size]] = True
        accepted &= ~asked
        remaining = int((~asked & ~accepted).sum())
        if not len(wanted):
            wanted = self._queue[(~asked & ~accepted)[self._queue]]
        held = min(allowed, int(accepted.sum()))
        return Standing(
            accepted=accepted,
            wanted=wanted[:budget_left],
            error_bound=held / max(1, int((asked | accepted).sum())),
            accepted_error_bound=held / int(accepted.sum()) if accepted.any() else None,
            missed_bound=None if accepted.any() else 0.0,
            remaining=remaining if budget_left is None else min(remaining, budget_left),
            drawn=drawn,
            cut=float(self.scores[accepted].max()) if accepted.any() else None,
        )
