"""What confirmed drops, second looks and the promise on kept episodes buy, and what they cost."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.learning import GRIPPER, config_for, prepared
from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.run import run_audit
from referee_lab.audit.session import AuditSession
from tests.support.simulated_audits import (
    BAD,
    GOOD,
    Footage,
    SimulatedAudit,
    normal_referee,
    protocol_answers,
    slipping,
)

SEEDS, MANY_SEEDS = 20, 200
SLIPS = (0.0, 0.02, 0.05, 0.1)
EPISODES, CLIPS, OPERATORS = 300, 20, 6
BEFORE = {"confirm_drops": False, "second_looks": False, "max_missed": 1}


def _operators_footage(seed: int, episodes: int = EPISODES) -> Any:
    """A quarter of the episodes hold a run of defects. The referee mistrusts one of six operators."""
    rng = np.random.default_rng(seed)
    first, length = rng.integers(CLIPS, size=(episodes, 1)), rng.integers(1, 11, size=(episodes, 1))
    in_run = (first <= np.arange(CLIPS)) & (np.arange(CLIPS) < first + length)
    truth = (in_run & (rng.random((episodes, 1)) < 0.27)).ravel().astype(int)
    mistrusted = np.repeat(np.arange(episodes) % OPERATORS == 0, CLIPS)
    belief = rng.normal(np.where(truth == BAD, 0.9, -2.6) + 1.5 * mistrusted)
    return Footage(truth, np.where(belief > 0, BAD, GOOD), -np.abs(belief), [CLIPS] * episodes)


def _verdict_errors(good: NDArray[np.bool_], passes: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the share of wrong verdicts, and that of the good episodes which are dropped."""
    return float((passes != good).mean()), float((~passes[good]).mean())


def confirmed_drops(_: Path) -> Iterator[str]:
    """300 simulated episodes of 20 clips at 5% error, over 20 seeds."""
    pools = [_operators_footage(seed) for seed in range(SEEDS)]
    truths = [pool.good_episodes(pool.truth) for pool in pools]
    alone = [
        _verdict_errors(good, pool.good_episodes(pool.answers))
        for pool, good in zip(pools, truths, strict=True)
    ]
    wrong, dropped = np.mean(alone, axis=0)
    error = np.mean([pool.answers != pool.truth for pool in pools])
    yield f"the referee alone, {error:.1%} wrong: wrong verdicts {wrong:.1%}, good ones dropped {dropped:.1%}"
    rows: dict[str, dict[str, Any]] = {
        "with none of the defaults": BEFORE | {"judge": "file"},
        "with drops confirmed": BEFORE | {"judge": "file", "confirm_drops": True},
    }
    figures = []
    for title, settings in rows.items():
        audits = [SimulatedAudit(pool, seed, **settings).run() for seed, pool in enumerate(pools)]
        runs = [
            (a.share, *_verdict_errors(good, a.verdicts.passes))
            for a, good in zip(audits, truths, strict=True)
        ]
        share, wrong, dropped = np.mean(runs, axis=0)
        figures.append((share, wrong))
        yield f"{title}: judged {share:.3f}, wrong verdicts {wrong:.1%}, good episodes dropped {dropped:.1%}"
    (before, _wrong_before), (after, wrong) = figures[:2]
    yield verdict(f"wrong verdicts {wrong:.1%}, against 2%", wrong <= 0.02)
    yield verdict(f"{after - before:.3f} more of the clips, against 0.04", after - before <= 0.04)


def _on_droid(audit_input: AuditInput, seed: int, confirm: bool) -> tuple[float, ...]:
    """Return the judge's share, and then the verdicts' errors with the audit and with its referee alone."""
    settings = audit_input.settings.model_copy(
        update={"name": f"{seed}-{confirm}", "seed": seed, "confirm_drops": confirm}
    )
    (check,) = settings.questions
    assert settings.judge_file
    with AuditSession(audit_input.model_copy(update={"settings": settings})) as session:
        share = run_audit(session).cost.judge_share
        pool, (state,) = session.pools[check.name], session.states()
        truth = read_answers(settings.judge_file, audit_input, session.pools)[check.name]
    clips = pd.DataFrame(
        {"episode": pool.items.episodes, "referee": state.attempt.passes(state.attempt.answers)}
    )
    clips["truth"] = [truth[position] in (check.passing or []) for position in range(len(clips))]
    passes = clips.groupby("episode", sort=False).mean() >= audit_input.min_share
    good, audited = passes.truth.to_numpy(), load_audit(session.folder.root).episodes.passed.to_numpy()
    return (
        share,
        *_verdict_errors(good, audited),
        *_verdict_errors(good, passes.referee.to_numpy()),
        good.sum(),
    )


def confirmed_drops_on_droid(scratch: Path) -> Iterator[str]:
    """droid-wrist-100 and a learned referee, against the robot's own record of its gripper. 20 seeds.

    A clip with the gripper open passes. Most episodes close it, so a `min_share` of 0.5 is run too.
    """
    config = config_for(scratch, GRIPPER) | {"export": {"passing": ["no"]}}
    audit_input = prepared(fresh(scratch / "drops"), config)
    for min_share, confirm in itertools.product((1.0, 0.5), (False, True)):
        ruled = audit_input.model_copy(
            update={"min_share": min_share, "audits": audit_input.audits / str(min_share)}
        )
        runs = [_on_droid(ruled, seed, confirm) for seed in range(SEEDS)]
        share, wrong, dropped, alone, dropped_alone, good = np.mean(runs, axis=0)
        if not confirm:
            yield f"min_share {min_share:g}: {good:.0f} episodes are good"
            yield f"the referee alone: wrong verdicts {alone:.1%}, good episodes dropped {dropped_alone:.1%}"
        yield (
            f"confirm_drops {str(confirm).lower()}: judged {share:.3f}, wrong verdicts {wrong:.1%}, good "
            f"episodes dropped {dropped:.1%}"
        )


def _covers(audit: Any, judges: NDArray[np.intp]) -> bool:
    """Tell whether the interval of good hours holds those that the judge would pass. A clip is a second."""
    hours = audit.results.certificate.groups[0]
    return bool(hours.good_hours_low - 1e-9 <= (judges == GOOD).sum() / 3600 <= hours.good_hours_high + 1e-9)


def _with_slips(pool: Any, seed: int, rate: float) -> tuple[float, ...]:
    looks = slipping(pool.truth, rate, np.random.default_rng([seed, 1]))
    audit = SimulatedAudit(pool, seed, looks).run()
    dropped = _verdict_errors(pool.good_episodes(pool.truth), audit.verdicts.passes)[1]
    covers = _covers(audit, protocol_answers(looks, pool.answers))
    return audit.breaks_its_statement(), dropped, covers, _covers(audit, pool.truth), audit.share


def slips(_: Path) -> Iterator[str]:
    """People who slip, with every default, on 100 simulated episodes of 20 clips. 200 seeds at each rate."""
    pools = [_operators_footage(seed, episodes=100) for seed in range(MANY_SEEDS)]
    for rate in SLIPS:
        runs = [_with_slips(pool, seed, rate) for seed, pool in enumerate(pools)]
        broken, dropped, covered, covered_truth, share = np.mean(runs, axis=0)
        yield (
            f"{rate:.0%} slips: the statement broke in {broken:.1%}, good episodes dropped {dropped:.2%}, "
            f"good hours covered {covered:.1%} (the true ones {covered_truth:.1%}), judged {share:.3f}"
        )


def slips_at_worst(_: Path) -> Iterator[str]:
    """How often the promise on errors breaks where all clips over some score are missed. 1,000 seeds."""
    for rate in SLIPS:
        broken = []
        for seed in range(5 * MANY_SEEDS):
            rng = np.random.default_rng(seed)
            scores = rng.random(600)
            truth = np.where(scores > 0.85, BAD, GOOD)
            footage = Footage(truth, np.full(600, GOOD), scores, [10] * 60)
            audit = SimulatedAudit(footage, seed, slipping(truth, rate, rng), max_missed=1).run()
            broken.append(audit.breaks_its_statement())
        yield f"{rate:.0%} slips: broken in {np.mean(broken):.1%}"


def kept_episodes(_: Path) -> Iterator[str]:
    """`max_bad_episodes: 0.05` on 1,000 episodes of 4 clips, some with a defect that the referee passes."""
    for bad_share in (0, 0.01, 0.02, 0.06, 0.08):
        runs = []
        for seed in range(MANY_SEEDS // 2):
            rng, truth = np.random.default_rng(seed), np.full(4000, GOOD)
            bad = rng.choice(1000, round(1000 * bad_share), replace=False)
            truth[4 * bad + rng.integers(4, size=len(bad))] = BAD
            pool = Footage(truth, np.full(4000, GOOD), rng.random(4000), [4] * 1000)
            audit = SimulatedAudit(pool, seed, judge="file", max_missed=1, max_bad_episodes=0.05).run()
            kept, certificate = audit.verdicts.passes, audit.results.certificate
            is_broken = (~pool.good_episodes(truth))[kept].mean() > certificate.kept_episodes.bad_bound + 1e-9
            runs.append((certificate.kept_episodes.watched, is_broken))
        watched, broken = np.mean(runs, axis=0)
        yield f"{bad_share:.0%} bad: {watched:.0f} episodes watched, the bound broke in {broken:.1%}"
    for promised in (None, 0.05):
        runs = []
        for seed, pool in enumerate(map(_operators_footage, range(SEEDS))):
            audit = SimulatedAudit(pool, seed, max_bad_episodes=promised).run()
            runs.append((len(audit.entries), (~pool.good_episodes(pool.truth))[audit.verdicts.passes].mean()))
        answers, bad_kept = np.mean(runs, axis=0)
        yield f"as in `drops`, max_bad_episodes {promised}: {answers:.0f} answers, {bad_kept:.2%} bad"


def growth(_: Path) -> Iterator[str]:
    """How people's answers to one question grow with the footage, by default. Episodes have 20 clips."""
    for episodes, separation in itertools.product((50, 500, 2500), (5.0, 3.0)):
        runs = []
        for seed in range(3):
            rng, pool = np.random.default_rng(seed), _operators_footage(seed, episodes)
            pool = normal_referee(pool.truth, rng, separation, pool.counts)
            runs.append((np.mean(pool.answers != pool.truth), len(SimulatedAudit(pool, seed).run().entries)))
        wrong, answers = np.mean(runs, axis=0)
        yield f"{episodes * CLIPS:,} clips, a referee {wrong:.1%} wrong: {answers:,.0f} answers"


BENCHMARKS = {
    "drops": confirmed_drops,
    "drops-real": confirmed_drops_on_droid,
    "slips": slips,
    "slips-at-worst": slips_at_worst,
    "kept-episodes": kept_episodes,
    "growth": growth,
}
