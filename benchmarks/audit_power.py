"""What an audit costs in the judge's answers and in our time, beside BARGAIN and ppi-python."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.measuring import measure, verdict
from referee_lab.audit.api import certify_pool
from referee_lab.audit.method.attempt import UNASKED
from referee_lab.audit.method.good_hours import Evidence, good_hours
from tests.support.pools import (
    RISING_BUDGETS,
    WORST_CASES,
    Pool,
    audited,
    blind_referee,
    breaks,
    by_chance,
    fair_referee,
)
from tests.support.studies import shared_data

Maker = Callable[[np.random.Generator], Pool]
square = partial(by_chance, lambda score: score**2 / 2, 10_000)


def _vernier(most_hands: int, clips: int) -> Maker:
    table = pd.read_csv(shared_data("vernier-600") / "table.csv")
    weak, strong = (
        table[column].clip(upper=most_hands).to_numpy() for column in ("weak_hands", "strong_hands")
    )
    scores = 1 - table["weak_confidence"].to_numpy()

    def make(random: np.random.Generator) -> Pool:
        rows = np.arange(clips) if clips == len(table) else random.integers(len(table), size=clips)
        return Pool(scores[rows], weak[rows], strong[rows])

    return make


def _pools(make: Maker, count: int) -> Iterator[tuple[int, Pool]]:
    return ((seed, make(np.random.default_rng(seed))) for seed in range(count))


def _limit(pool: Pool, max_error: float) -> float:
    """The share above the highest cut that knowing every error would allow."""
    errors = np.cumsum((pool.answers != pool.truth)[np.argsort(pool.scores, kind="stable")])
    return float(np.mean(errors > max_error * len(errors)))


def _judged(pool: Pool, max_error: float, seed: int) -> float:
    return float(certify_pool(pool.scores, pool.answers, pool.judge, max_error, seed=seed).judged.mean())


def _bargain(pool: Pool, max_error: float, seed: int) -> float:
    from BARGAIN.models.AbstractModels import Oracle, Proxy
    from BARGAIN.process.BARGAIN_A import BARGAIN_A

    proxy, oracle = Proxy(verbose=False, max_workers=1), Oracle(verbose=False, max_workers=1)
    proxy.proxy_func = lambda item: (pool.answers[item], -pool.scores[item])
    oracle.oracle_func = lambda item, answer: (answer == pool.truth[item], pool.truth[item])
    peer = BARGAIN_A(proxy, oracle, target=1 - max_error, delta=0.05, verbose=False, seed=seed)
    return float(np.mean(peer.process(list(range(len(pool.scores))), return_oracle_usage=True)[1]))


def judged_share(scratch: Path, seeds: int = 200, peer_seeds: int = 3) -> Iterator[str]:
    """With no budget, the share that the judge answers."""
    # Beside each pool is what one plain draw of fixed size costs, at 5% and at 2% error.
    cases: dict[str, tuple[Maker, float, float]] = {
        "square": (square, 0.43, 0.60),
        "any hand, 600": (_vernier(1, 600), 0.26, 0.53),
        "any hand, 10,000": (_vernier(1, 10_000), 0.10, 0.26),
        "hand count, 600": (_vernier(2, 600), 0.54, 0.82),
        "hand count, 10,000": (_vernier(2, 10_000), 0.35, 0.63),
    }
    for name, (make, *plain) in cases.items():
        for max_error, target in zip((0.05, 0.02), plain, strict=True):
            pools = list(_pools(make, seeds))
            ours = np.mean([_judged(pool, max_error, seed) for seed, pool in pools])
            limit = np.mean([_limit(pool, max_error) for _, pool in pools])
            peer = np.mean([_bargain(pool, max_error, seed) for seed, pool in pools[:peer_seeds]])
            yield f"{name}, {max_error:.0%}: limit {limit:.3f}, ours {ours:.3f}, BARGAIN {peer:.3f}"
            yield verdict(
                f"under BARGAIN, and at most {target + 0.02:.2f}", bool(ours < peer and ours <= target + 0.02)
            )


def decided_share(scratch: Path, seeds: int = 400) -> Iterator[str]:
    """With a budget of 100, 200 and 500 answers, the share that is decided at 5% error."""
    cases: dict[str, tuple[Maker, tuple[float, float, float]]] = {
        "square": (square, (0.14, 0.26, 0.35)),
        "any hand, 600": (_vernier(1, 600), (0.53, 0.80, 0.95)),
        "any hand, 10,000": (_vernier(1, 10_000), (0.40, 0.72, 0.82)),
        "hand count, 10,000": (_vernier(2, 10_000), (0.04, 0.09, 0.14)),
    }
    for name, (make, targets) in cases.items():
        shares = np.mean(
            [
                [run.decided.mean() for run in audited(pool, seed, budgets=(100, 200, 500))]
                for seed, pool in _pools(make, seeds)
            ],
            axis=0,
        )
        yield f"{name}: {np.round(shares, 3).tolist()}"
        yield verdict(f"at least {targets}", bool((shares >= targets).all()))


def missed_defects(scratch: Path, seeds: int = 100) -> Iterator[str]:
    """The share that the judge answers for `max_missed: 0.05`, at 10% defects among 10,000 clips."""
    fair, blind = [], []
    for seed, pool in _pools(partial(fair_referee, 10_000, 0.1), seeds):
        certify = partial(certify_pool, judge=pool.judge, max_missed=0.05, passing=[1], seed=seed)
        fair.append(certify(pool.scores, pool.answers).judged.mean())
        blind.append(certify(np.zeros(10_000), np.ones(10_000, int)).judged.mean())
    yield f"a fair referee: {np.mean(fair):.3f}; one that always says yes: {np.mean(blind):.3f}"
    yield verdict("at most 0.30, and at least 0.90", bool(np.mean(fair) <= 0.3 and np.mean(blind) >= 0.9))


def default_missed(scratch: Path, seeds: range = range(1000, 1400)) -> Iterator[str]:
    """The share judged and the share of the defects that pass, without the default promise and with it."""
    # Beside each pool is the most that it may cost, at 1,000 and 5,000 clips. It was tuned on other seeds.
    cases = {
        "no defects": (fair_referee, 0, 0.20, 0.09),
        "3% defects, a fair referee": (fair_referee, 0.03, 0.22, 0.10),
        "3%, a referee that always says yes": (blind_referee, 0.03, 0.83, 0.75),
        "10%, fair": (fair_referee, 0.1, 0.30, 0.14),
        "30%, fair": (fair_referee, 0.3, 0.24, 0.17),
    }

    def shares(make: Maker, seed: int, max_missed: float | None) -> tuple[float, float]:
        pool = make(np.random.default_rng(seed))
        *_, run = audited(pool, seed, max_missed=max_missed)
        defects = pool.truth == 0
        passed = (run.standing.accepted & defects & (pool.answers == 1)).sum()
        return (run.judgements != UNASKED).mean(), passed / max(1, defects.sum())

    for name, (referee, defects, *targets) in cases.items():
        for clips, target in zip((1000, 5000), targets, strict=True):
            without, default = (
                np.mean([shares(partial(referee, clips, defects), seed, missed) for seed in seeds], axis=0)
                for missed in (1, None)
            )
            figures = ", then ".join(f"{judged:.3f}, {passed:.0%}" for judged, passed in (without, default))
            yield verdict(f"{name}, {clips:,} clips: {figures}, against {target}", default[0] <= target)


def broken_promises(scratch: Path, seeds: int = 1000, budgeted_seeds: int = 100) -> Iterator[str]:
    """How often a bound was false in the worst cases, where 5% and chance are allowed."""
    for name, case in WORST_CASES.items():
        for budgeted, trials in ((False, seeds), (True, budgeted_seeds)):
            broken = sum(breaks(case, seed, RISING_BUDGETS if budgeted else None) for seed in range(trials))
            claim = f"{name}, {'a' if budgeted else 'no'} budget: {broken} of {trials}"
            yield verdict(claim, bool(broken <= binom.ppf(0.99, trials, 0.05)))


def hours_interval(scratch: Path, seeds: int = 200) -> Iterator[str]:
    """The overall interval of the good hours: its coverage, and its width over ppi-python's on our draw."""
    from ppi_py import ppi_mean_ci

    cases: dict[str, Maker] = {
        "square": square,
        "a fair referee": partial(fair_referee, 10_000, 0.1),
        "useless scores, 3.5% error": partial(by_chance, lambda score: 0.035, 10_000),
        "the same, 2% defects": partial(by_chance, lambda score: 0.035, 10_000, defects=0.02),
    }
    for name, make in cases.items():
        covered, ratios = [], []
        for seed, pool in _pools(make, seeds):
            *_, run = audited(pool, seed)
            [row] = good_hours(np.full(len(pool.truth), 3600), None, [Evidence(*run)], 0.95)
            covered.append(row.good_hours_low <= pool.truth.sum() <= row.good_hours_high)
            drawn, answers = run.standing.drawn, pool.answers.astype(float)
            if (answers != pool.truth)[drawn].sum() >= 20:
                low, high = ppi_mean_ci(
                    pool.truth[drawn].astype(float), answers[drawn], answers[~drawn], 0.05
                )
                ratios.append((row.good_hours_high - row.good_hours_low) / row.hours / (high - low).item())
        yield f"{name}: covers {np.mean(covered):.3f}, width {np.mean(ratios):.2f}, at most {max(ratios):.2f}"
        yield verdict("on average at most 1.1 times as wide", bool(np.mean(ratios) <= 1.1))


_TIMED = """
import time, numpy as np
from referee_lab import certify_pool
scores, chance = np.random.default_rng(0).random((2, {items}))
truth, began = chance > scores**2 / 2, time.process_time()
certify_pool(scores, np.ones({items}, bool), truth.__getitem__, budget={budget})
print(time.process_time() - began)
"""


def own_time(scratch: Path) -> Iterator[str]:
    """CPU time of `certify_pool` on the square pool, imports apart, and the memory of its process."""
    began = time.process_time()
    _bargain(square(np.random.default_rng(0)), 0.05, 0)
    yield f"BARGAIN, 10,000 items: {time.process_time() - began:.2f} CPU s"
    for items, limit in ((10_000, 0.2), (1_000_000, 10)):
        for budget in (None, 500):
            used = measure([sys.executable, "-c", _TIMED.format(items=items, budget=budget)], scratch)
            yield f"{items:,} items, budget {budget}: {float(used.output):.2f} CPU s, {used.peak_mb:,.0f} MB"
            yield verdict(f"under {limit} s and 1 GB", float(used.output) < limit and used.peak_mb < 1000)


BENCHMARKS = {
    "judged": judged_share,
    "decided": decided_share,
    "missed": missed_defects,
    "default-missed": default_missed,
    "broken": broken_promises,
    "hours": hours_interval,
    "certifying": own_time,
}
