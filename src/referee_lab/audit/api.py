"""`certify_pool`: an audit of any scored items, with a Python function as the judge."""

import secrets
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import (
    NO_ANSWER,
    UNASKED,
    Attempt,
    Promises,
    fewest_answers,
    frozen_hash,
)
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.errors import UserError

Judge = Callable[[list[int]], Iterable[Hashable]]
_SEED_BITS = 53


class PoolError(UserError, ValueError):
    """Bad input to `certify_pool`."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"certify_pool: {problem}")


@dataclass(frozen=True, eq=False)
class CertifiedPool:
    """`accepted`, `judged` and `final` have an entry per item. `final` is None where an item is open."""

    accepted: Flags
    judged: Flags
    final: NDArray[np.object_]
    table: pd.DataFrame = field(repr=False)
    error_bound: float
    accepted_error_bound: float | None
    missed_bound: float | None
    seed: int
    """Of the draw. Pass it again, with a larger budget, to go on with the same one."""


def certify_pool(
    scores: Iterable[float],
    answers: Iterable[Hashable],
    judge: Judge,
    max_error: float = 0.05,
    max_missed: float | None = None,
    passing: Collection[Hashable] | Hashable = None,
    confidence: float = 0.95,
    budget: int | None = None,
    seed: int | None = None,
) -> CertifiedPool:
    """Keep as many of the `answers` as a random draw of the judge's allows, and have it answer the rest.

    Args:
        scores: One for each item. A higher score means more doubt.
        answers: The cheap model's, of any hashable type. None is never accepted.
        judge: Gets a list of positions, never one twice, and returns their answers in that order, with
            None for "can't tell". A Series is matched by its index.
        max_error: Of the accepted or judged items, the most that end with an answer that the judge would
            not give.
        max_missed: Of the items that the judge would fail, the most that end with an answer in `passing`.
        passing: The answers that pass.
        confidence: That both promises hold.
        budget: The most answers to ask for. Some items may then stay open.
        seed: Makes the draw repeatable. Without one it is fresh. Picking the cheapest of several draws voids
            the promise.

    >>> result = certify_pool(range(1000), ["yes"] * 1000, lambda asked: ["yes"] * len(asked))
    >>> int(result.judged.sum()), result.error_bound
    (93, 0.05)
    """
    promises = _promises(max_error, max_missed, confidence)
    budget = None if budget is None else _whole("budget", budget, least=1)
    if not callable(judge):
        raise PoolError("`judge` must be a function from a list of positions to their answers.")
    given = _column("`answers`", answers)
    codes, kinds = _codes("`answers`", given)
    doubt = _scores(scores, codes)
    index = _index(scores, answers)
    passes = _passing(passing, kinds, promises)
    # Two more codes stand for whatever else the judge says: one passes, and one fails.
    flags = [*(kind in passes for kind in kinds), True, False]
    code_of = dict.fromkeys(passes, len(kinds)) | {kind: code for code, kind in enumerate(kinds)}

    frozen = (doubt, codes, flags, promises, budget is not None, np.zeros(len(codes), bool))
    seed = secrets.randbits(_SEED_BITS) if seed is None else _whole("seed", seed, least=0)
    attempt = Attempt(*frozen, queue_seed=f"{seed} {frozen_hash(*frozen)}")
    if budget is not None and budget < (fewest := fewest_answers(len(codes), promises)):
        warnings.warn(f"A budget of {budget} can accept nothing: that takes {fewest} or more.", stacklevel=2)
    judgements, final = np.full(len(codes), UNASKED), np.full(len(codes), None, object)
    while len(wanted := (standing := attempt.standing(judgements, budget_left=budget)).wanted):
        said = _column("the judge's reply", _in_order(judge(wanted.tolist()), wanted, index))
        if len(said) != len(wanted):
            raise PoolError(
                f"the judge was asked about {len(wanted)} items and gave {len(said)} answers. "
                'Return one for each position, in order, with None for "can\'t tell".'
            )
        said_codes, said_kinds = _codes("the judge's reply", said)
        known = [code_of.get(kind, len(kinds) + 1) for kind in said_kinds]
        judgements[wanted] = np.array([*known, NO_ANSWER])[said_codes]
        final[wanted] = np.where(said_codes == NO_ANSWER, np.array(None), said)
        budget = None if budget is None else budget - len(wanted)

    accepted, judged = standing.accepted, judgements != UNASKED
    final[accepted] = given[accepted]
    table = pd.DataFrame({"score": doubt, "answer": given, "accepted": accepted, "judged": judged}, index)
    table["final"] = pd.Series(final, table.index, dtype=object)
    missed = None if passing is None else standing.missed_bound
    return CertifiedPool(
        accepted, judged, final, table, standing.error_bound, standing.accepted_error_bound, missed, seed
    )


def _promises(max_error: object, max_missed: object, confidence: object) -> Promises:
    def share(name: str, value: object, example: float, least: float = 0) -> float:
        if not isinstance(value, Real) or not 0 < float(value) < 1 or float(value) < least:
            raise PoolError(f"`{name}` is {value!r}. Give a share between {least} and 1, such as {example}.")
        return float(value)

    return Promises(
        share("max_error", max_error, 0.05),
        None if max_missed is None else share("max_missed", max_missed, 0.05),
        share("confidence", confidence, 0.95, least=0.5),
    )


def _whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise PoolError(f"`{name}` is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _column(name: str, values: object) -> NDArray[np.object_]:
    # These can be iterated, but not to a value per item in order.
    unordered = isinstance(values, str | bytes | Mapping | Set)
    if unordered or not isinstance(values, Iterable) or getattr(values, "ndim", 1) != 1:
        raise PoolError(f"{name} must be a flat list, array or Series, with an entry per item.")
    # A tensor's own entries are hashed by identity, so equal answers would differ.
    return np.fromiter(values.tolist() if hasattr(values, "tolist") else values, object)


def _codes(name: str, answers: NDArray[np.object_]) -> tuple[Positions, list[Hashable]]:
    """Number the distinct answers. pandas gives None and NaN the code -1, which is `NO_ANSWER`."""
    try:
        codes, kinds = pd.factorize(answers)
    except TypeError as error:
        raise PoolError(f"{name}: {error}. Give answers as text, numbers or tuples.") from None
    return codes, list(kinds)


def _scores(scores: object, codes: Positions) -> NDArray[np.float64]:
    column = _column("`scores`", scores)
    if len(column) != len(codes):
        raise PoolError(
            f"there are {len(column)} scores and {len(codes)} answers. Give one of each per item."
        )
    if not len(column):
        raise PoolError("there are no items. Give at least one score and its answer.")
    try:
        doubt = np.where(pd.isna(column), np.array(np.nan), column).astype(float)
    except (TypeError, ValueError) as error:
        raise PoolError(f"`scores` must be numbers: {error}.") from None
    if len(missing := np.flatnonzero(np.isnan(doubt) & (codes != NO_ANSWER))):
        raise PoolError(
            f"the score at position {missing[0]} is NaN or None ({len(missing)} in all). "
            "Give such items the highest score, or None as their answer."
        )
    return doubt


def _index(scores: object, answers: object) -> "pd.Index | None":
    indexes = [column.index for column in (scores, answers) if isinstance(column, pd.Series)]
    if indexes and not indexes[0].equals(indexes[-1]):
        raise PoolError("`scores` and `answers` have different indexes. Align them, or pass arrays.")
    return indexes[0] if indexes else None


def _in_order(reply: Iterable[Hashable], wanted: Positions, index: "pd.Index | None") -> object:
    """Match a Series from the judge to the items by its labels. Any other reply is in order already."""
    if not isinstance(reply, pd.Series) or len(reply) != len(wanted):
        return reply
    labels = pd.Index(wanted) if index is None else index[wanted]
    if reply.index.equals(labels):
        return reply
    is_unlabelled = reply.index.equals(pd.RangeIndex(len(reply))) and not reply.index.equals(pd.Index(wanted))
    if not is_unlabelled and reply.index.is_unique and set(reply.index) == set(labels):
        return list(reply.loc[labels])
    if is_unlabelled or index is None:
        return reply
    raise PoolError(
        f"the judge returned a Series about other items than it was asked about: {reply.index[:3].tolist()} "
        f"for {labels[:3].tolist()}. It is given positions, so select with .iloc[asked]."
    )


def _passing(passing: object, kinds: list[Hashable], promises: Promises) -> set[Hashable]:
    listed = (
        [passing] if isinstance(passing, str | bytes) or not isinstance(passing, Iterable) else [*passing]
    )
    passes = set(_codes("`passing`", _column("`passing`", listed))[1])
    if not passes and promises.max_missed is not None:
        raise PoolError('`max_missed` needs to know which answers pass. Add `passing=["yes"]`, or the like.')
    if passes and kinds and passes.isdisjoint(kinds):
        warnings.warn(f"No item has an answer in `passing`. The answers include {kinds[:5]}.", stacklevel=3)
    return passes
