"""Which of several models would be the cheapest referee, from the clips that an audit has had judged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import UNASKED, Attempt, Promises
from referee_lab.audit.readings import Readings
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.attempts import passing_of, promises_of
from referee_lab.audit.store.records import Annotator
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.reading import Reading

_TRIALS = 20


@dataclass(frozen=True)
class RefereeEstimate:
    """What one model would cost as the referee: a row of referees.csv."""

    model: str
    error: float
    judge_share: float
    """With no budget. The low and high ends are the tenth and ninetieth percentile of the trials."""
    judge_share_low: float
    judge_share_high: float
    cost: float | None
    """Of the referee's calls and the judge's. None unless the judge has a price."""


def _sample(audit: AuditSession) -> dict[str, NDArray[np.intp]]:
    """Return the draw alone, by check. The other judged clips were picked for being doubtful."""
    if audit.settings.budget is not None:
        raise UserError(
            "With a budget, the draw holds only clips that today's referee is sure of, which is no fair "
            "sample to compare others on. Remove audit.budget."
        )
    sample = {
        state.check.name: np.flatnonzero(state.standing.drawn & state.asked) for state in audit.states()
    }
    if not sample or not all(map(len, sample.values())):
        raise UserError(f"{audit.folder.root} has no finished draw to compare referees on. Finish it first.")
    return sample


def judged_sample(audit: AuditSession) -> dict[str, list[Clip]]:
    """Return, by check, the clips to ask each model about."""
    return {name: [audit.pools[name].clips[i] for i in places] for name, places in _sample(audit).items()}


def compare_referees(
    audit: AuditSession, models: Sequence[tuple[Annotator, Mapping[str, Iterable[Reading]]]]
) -> list[RefereeEstimate]:
    """Bootstrap each model's cost, the cheapest first, from its readings of `judged_sample`.

    Choosing one opens a new attempt, in which this sample certifies nothing.
    """
    sample, estimates = _sample(audit), []
    clips, judge_price = sum(len(pool.clips) for pool in audit.pools.values()), audit.audit_input.judge.cost
    for model, replies in models:
        asked, wrong = np.zeros(_TRIALS), []
        for name, places in sample.items():
            check, size = audit.pools[name].check, len(audit.pools[name].clips)
            readings, judgements = (
                Readings.of(replies[name], check.answers),
                audit.state.tallies[name].judgements,
            )
            terms = passing_of(check), promises_of(check, audit.settings)
            asked += [_trial(readings, judgements[places], size, *terms, seed) for seed in range(_TRIALS)]
            wrong.append(readings.answers != judgements[places])
        cost = None if judge_price is None else clips * (model.cost or 0) + float(asked.mean()) * judge_price
        low, high = np.quantile(asked / clips, [0.1, 0.9]).tolist()
        error = float(np.concatenate(wrong).mean())
        estimates.append(RefereeEstimate(model.name, error, float(asked.mean()) / clips, low, high, cost))
    return sorted(estimates, key=lambda estimate: (estimate.cost or 0, estimate.judge_share))


def _trial(
    readings: Readings,
    truth: NDArray[np.intp],
    size: int,
    passing: NDArray[np.bool_],
    promises: Promises,
    seed: int,
) -> int:
    """Count the answers that an audit takes on a pool of that size, made from a bootstrap of the sample."""
    rng = np.random.default_rng(seed)
    pool = rng.choice(rng.integers(len(truth), size=len(truth)), size)
    unseen, judgements = np.zeros(size, bool), np.full(size, UNASKED, np.intp)
    attempt = Attempt(
        readings.scores[pool], readings.answers[pool], passing, promises, False, unseen, str(seed)
    )
    while len(wanted := attempt.standing(judgements).wanted):
        judgements[wanted] = truth[pool[wanted]]
    return int((judgements != UNASKED).sum())
