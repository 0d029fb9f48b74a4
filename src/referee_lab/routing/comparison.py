"""Every router on the same clips: the rows of routers.csv, and the curves that the report draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.family.baselines import chance_of_hard
from referee_lab.family.evals import HARD
from referee_lab.family.statistics import SIGNIFICANCE, auroc, p_better, proportion
from referee_lab.files import Row
from referee_lab.questions.runs import Run
from referee_lab.routing.curves import Cascade, Floats, aurc, calibration, calibration_error, risk_coverage
from referee_lab.routing.routers import Integers, available, out_of_fold, probe_out_of_fold
from referee_lab.routing.signals import Signals

Flags = NDArray[np.bool_]
ROUTER_COLUMNS = [
    "router", "decides", "calls_per_clip", "tokens_per_clip", "encoder_frames_per_clip", "clips", "accuracy",
    "accuracy_low", "accuracy_high", "constant_accuracy", "p_beats_constant", "auroc", "auroc_errors",
    "brier", "calibration_error", "aurc", "apgr", "cpt50", "cpt80",
]  # fmt: skip
_POINTS = 100


@dataclass(frozen=True)
class Labelled:
    """Clips with what routers are judged by. `wrong` and `strong_correct` need calls that are opt-in."""

    ids: Sequence[str]
    signals: Signals
    truth: Integers
    episodes: Integers
    hard: Flags
    wrong: Flags | None
    strong_correct: Flags | None


def tokens_per_clip(runs: Sequence[Run]) -> float | None:
    counted = [run for run in runs if run.prompt_tokens]
    total = sum((run.prompt_tokens or 0) + (run.completion_tokens or 0) for run in counted)
    return total / len({run.id for run in counted}) if counted else None


def _thinned(x: Floats, y: Floats) -> list[list[float]]:
    kept = np.unique(np.linspace(0, len(x) - 1, _POINTS).round().astype(int))
    return [[round(float(a), 4), round(float(b), 4)] for a, b in zip(x[kept], y[kept], strict=True)]


def _judge(
    clips: Labelled, says_hard: Floats, scores: Floats, chances: Floats | None, error_scores: Floats
) -> Row:
    """`says_hard` is 1, 0, or NaN where the router gave no answer."""
    episodes, hits = clips.episodes.tolist(), says_hard == clips.hard
    interval, constant_hits = proportion(hits, episodes), clips.hard == (clips.hard.mean() >= 0.5)
    errors = clips.hard if clips.wrong is None else clips.wrong
    row: Row = {
        "clips": len(hits),
        "accuracy": interval.value,
        "accuracy_low": interval.low,
        "accuracy_high": interval.high,
        "constant_accuracy": float(constant_hits.mean()),
        "p_beats_constant": p_better(hits, constant_hits, episodes),
        "auroc": auroc(scores, clips.hard),
        "auroc_errors": None if clips.wrong is None else auroc(error_scores, clips.wrong),
        "aurc": aurc(error_scores, errors),
        "risk_curve": _thinned(*risk_coverage(error_scores, errors)),
    }
    if chances is not None:
        row["brier"] = float(((chances - clips.hard) ** 2).mean())
        row["calibration_error"] = calibration_error(chances, clips.hard)
        row["calibration_curve"] = [
            [round(a, 4), round(b, 4)] for a, b, _ in calibration(chances, clips.hard)
        ]
    if clips.strong_correct is not None and clips.wrong is not None:
        cascade = Cascade.of(error_scores, ~clips.wrong, clips.strong_correct)
        row |= {"apgr": cascade.apgr, "cpt50": cascade.cpt(0.5), "cpt80": cascade.cpt(0.8)}
        row["cascade_curve"] = _thinned(cascade.escalated, cascade.quality)
    return row


def _cost(router: str, decides: str, calls: int = 0, tokens: float | None = 0, frames: int = 0) -> Row:
    names = ("router", "decides", "calls_per_clip", "tokens_per_clip", "encoder_frames_per_clip")
    return dict(zip(names, (router, decides, calls, tokens, frames), strict=True))


def compare(
    clips: Labelled, candidates: Mapping[str, Sequence[Run]], extra: Sequence[Run], keyframes: int
) -> list[Row]:
    """Costs are on top of the referee's one answer."""
    count = len(clips.ids)
    prior, noise = np.full(count, clips.hard.mean()), np.random.default_rng(0).random(count)
    rows = [
        _cost("constant", "before") | _judge(clips, (prior >= 0.5).astype(float), prior, prior, prior),
        _cost("random", "before") | _judge(clips, (noise >= 0.5).astype(float), noise, noise, noise),
    ]
    for model, runs in candidates.items():
        by_id = {run.id: run for run in runs}
        replies = [by_id.get(clip) for clip in clips.ids]
        if not any(run and run.error is None for run in replies):
            continue
        says_hard = np.array([float(r.answer == HARD) if r and r.answer else np.nan for r in replies])
        stated = np.array(
            [chance_of_hard(r.probabilities) if r and r.probabilities else np.nan for r in replies]
        )
        scores = np.where(np.isnan(stated), np.nan_to_num(says_hard, nan=1.0), stated)
        judged = _judge(clips, says_hard, scores, None if np.isnan(stated).all() else scores, scores)
        rows.append(_cost(f"candidate:{model}", "before", 1, tokens_per_clip(runs)) | judged)
    for kind in available(clips.signals):
        if kind.name == "constant":
            continue
        cost = _cost(kind.name, kind.decides, frames=keyframes if "embedding" in kind.needs else 0)
        if "dissent" in kind.needs:
            cost = _cost(kind.name, kind.decides, len({run.repeat for run in extra}), tokens_per_clip(extra))
        if len(set(clips.episodes.tolist())) < 2:  # Nothing to hold out.
            rows.append(cost | {"clips": count})
            continue
        scores, chances = out_of_fold(kind, clips.signals, clips.hard, clips.truth, clips.episodes)
        error_scores = scores
        if kind.learned and clips.wrong is not None:
            error_scores, _ = out_of_fold(kind, clips.signals, clips.wrong, clips.truth, clips.episodes)
        rows.append(cost | _judge(clips, (chances >= 0.5).astype(float), scores, chances, error_scores))
    return rows


def context(clips: Labelled) -> Row:
    """What the routers are read against: the models' own accuracies, and the oracle's cascade."""
    figures: Row = {}
    if clips.wrong is not None:
        figures["referee_accuracy"] = float(1 - clips.wrong.mean())
    if (
        clips.signals.embedding is not None
        and len(set(clips.episodes.tolist())) > 1
        and clips.wrong is not None
    ):
        hits = probe_out_of_fold(clips.signals, clips.truth, clips.episodes).argmax(axis=1) == clips.truth
        figures["probe_accuracy"] = float(hits.mean())
        figures["p_probe_beats_referee"] = p_better(hits, ~clips.wrong, clips.episodes.tolist())
        commonest = clips.truth == np.bincount(clips.truth).argmax()
        figures["commonest_answer_accuracy"] = float(commonest.mean())
        figures["p_probe_beats_commonest"] = p_better(hits, commonest, clips.episodes.tolist())
    if clips.strong_correct is not None and clips.wrong is not None:
        gain = clips.strong_correct.astype(int) - ~clips.wrong
        oracle = Cascade.of(gain, ~clips.wrong, clips.strong_correct)
        figures["strong_accuracy"] = float(clips.strong_correct.mean())
        figures["oracle_curve"] = _thinned(oracle.escalated, oracle.quality)
    return figures


def probe_verdict(figures: Row) -> str | None:
    if figures.get("probe_accuracy", 0) <= figures.get("referee_accuracy", 1):
        return None
    scores = f"{figures['probe_accuracy']:.1%} out of fold, against {figures['referee_accuracy']:.1%}"
    # Where one answer dominates, a probe that ignores the frames can still beat the referee.
    if figures["p_probe_beats_commonest"] >= SIGNIFICANCE:
        return (
            f"The probe by itself outscores the referee ({scores}), but is not shown to beat giving every "
            f"clip the commonest answer ({figures['commonest_answer_accuracy']:.1%}). Do not use it alone."
        )
    return (
        f"The probe by itself answers the question better than the referee: {scores} "
        f"(p = {figures['p_probe_beats_referee']:.2g}). "
        "On such footage it is the cheapest first stage of a cascade."
    )
