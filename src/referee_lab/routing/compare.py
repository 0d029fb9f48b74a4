"""Every router on the same clips."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from referee_lab.family.baselines import chance_of_hard
from referee_lab.family.evals import HARD
from referee_lab.family.significance import p_value
from referee_lab.questions.runs import Run
from referee_lab.routing.comparison import (
    CANDIDATE,
    ComparedRouter,
    Context,
    Point,
    ProbeAlone,
    RouterRow,
    Stronger,
)
from referee_lab.routing.metrics import Cascade, Floats, aurc, calibration, calibration_error, risk_coverage
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.routers import Integers, available, out_of_fold, probe_out_of_fold
from referee_lab.routing.select import routing_scores
from referee_lab.routing.signals import Signals
from referee_lab.stats import SIGNIFICANCE, auroc, p_better, proportion

Flags = NDArray[np.bool_]
_POINTS = 100


@dataclass(frozen=True)
class ComparableClips:
    """Clips with what routers are judged by. `wrong` and `strong_correct` need calls that are opt-in."""

    ids: Sequence[str]
    signals: Signals
    truth: Integers
    episodes: Integers
    hard: Flags
    wrong: Flags | None
    strong_correct: Flags | None

    @property
    def can_hold_out(self) -> bool:
        return len(set(self.episodes.tolist())) > 1


@dataclass(frozen=True)
class _Predictions:
    """What a router predicts for each clip."""

    hard: Floats
    """1, 0, or NaN where it named no answer."""
    scores: Floats
    chances: Floats | None
    error_scores: Floats
    """For the referee's errors at temperature 0, where the others are for gold."""
    answered: Flags | slice
    """A failed call is no wrong answer about gold. In a cascade, its clip is escalated."""

    @classmethod
    def by_chance(cls, chances: Floats, scores: Floats, error_scores: Floats) -> "_Predictions":
        return cls((chances >= 0.5).astype(float), scores, chances, error_scores, slice(None))


def tokens_per_clip(runs: Sequence[Run]) -> float | None:
    counted = [run for run in runs if run.prompt_tokens]
    total = sum((run.prompt_tokens or 0) + (run.completion_tokens or 0) for run in counted)
    return total / len({run.id for run in counted}) if counted else None


def _thinned(x: Floats, y: Floats) -> list[Point]:
    kept = np.unique(np.linspace(0, len(x) - 1, _POINTS).round().astype(int))
    return [(round(float(a), 4), round(float(b), 4)) for a, b in zip(x[kept], y[kept], strict=True)]


def _on_gold(row: RouterRow, clips: ComparableClips, said: _Predictions) -> tuple[RouterRow, list[Point]]:
    """Score a router against gold, and return its calibration curve too."""
    hard, episodes = clips.hard[said.answered], clips.episodes[said.answered].tolist()
    hits, constant_hits = said.hard[said.answered] == hard, hard == (hard.mean() >= 0.5)
    interval = proportion(hits, episodes)
    row = replace(
        row,
        clips=len(hits),
        accuracy=interval.value,
        accuracy_low=interval.low,
        accuracy_high=interval.high,
        constant_accuracy=float(constant_hits.mean()),
        p_beats_constant=p_better(hits, constant_hits, episodes),
        auroc=auroc(said.scores[said.answered], hard),
    )
    if said.chances is None:
        return row, []
    chances = said.chances[said.answered]
    brier = float(((chances - hard) ** 2).mean())
    curve = [(round(stated, 4), round(seen, 4)) for stated, seen, _ in calibration(chances, hard)]
    return replace(row, brier=brier, calibration_error=calibration_error(chances, hard)), curve


def _scored(row: RouterRow, clips: ComparableClips, said: _Predictions) -> ComparedRouter:
    row, calibrated = _on_gold(row, clips, said)
    scores, errors = said.error_scores, clips.hard if clips.wrong is None else clips.wrong
    row = replace(
        row, aurc=aurc(scores, errors), auroc_errors=None if clips.wrong is None else auroc(scores, errors)
    )
    quality = []
    if clips.strong_correct is not None and clips.wrong is not None:
        cascade = Cascade.of(scores, ~clips.wrong, clips.strong_correct)
        row = replace(row, apgr=cascade.apgr, cpt50=cascade.cpt(0.5), cpt80=cascade.cpt(0.8))
        quality = _thinned(cascade.escalated, cascade.quality)
    return ComparedRouter(row, _thinned(*risk_coverage(scores, errors)), calibrated, quality)


def _by_candidate(ids: Sequence[str], runs: Sequence[Run]) -> _Predictions | None:
    by_id = {run.id: run for run in runs if run.error is None}
    replies = [by_id.get(clip) for clip in ids]
    if not any(replies):
        return None
    hard = np.array([float(r.answer == HARD) if r and r.answer else np.nan for r in replies])
    stated = np.array([chance_of_hard(r.probabilities) if r and r.probabilities else np.nan for r in replies])
    scores = np.where(np.isnan(stated), np.nan_to_num(hard, nan=1.0), stated)
    answered = np.array([reply is not None for reply in replies])
    return _Predictions(hard, scores, None if np.isnan(stated).all() else scores, scores, answered)


def compare(
    clips: ComparableClips, candidates: Mapping[str, Sequence[Run]], extra: Sequence[Run], keyframes: int
) -> Iterator[ComparedRouter]:
    """Score every router on the same clips, the learned ones out of fold."""
    count = len(clips.ids)
    blind = {"constant": np.full(count, clips.hard.mean()), "random": np.random.default_rng(0).random(count)}
    for name, chances in blind.items():
        said = _Predictions.by_chance(chances, scores=chances, error_scores=chances)
        yield _scored(RouterRow(router=name, decides="before"), clips, said)
    for model, runs in candidates.items():
        if predicted := _by_candidate(clips.ids, runs):
            tokens = tokens_per_clip(runs)
            row = RouterRow(
                router=CANDIDATE + model, decides="before", calls_per_clip=1, tokens_per_clip=tokens
            )
            yield _scored(row, clips, predicted)
    for kind in available(clips.signals):
        if kind.name in blind:
            continue
        frames = keyframes if "embedding" in kind.needs else 0
        row = RouterRow(router=kind.name, decides=kind.decides, encoder_frames_per_clip=frames, clips=count)
        if "dissent" in kind.needs:
            calls = len({run.repeat for run in extra})
            row = replace(row, calls_per_clip=calls, tokens_per_clip=tokens_per_clip(extra))
        if not clips.can_hold_out:
            yield ComparedRouter(row, [], [], [])
            continue
        scores, chances = out_of_fold(kind, clips.signals, clips.hard, clips.truth, clips.episodes)
        error_scores = scores
        if kind.learned and clips.wrong is not None:
            error_scores, _ = out_of_fold(kind, clips.signals, clips.wrong, clips.truth, clips.episodes)
        yield _scored(row, clips, _Predictions.by_chance(chances, scores, error_scores))


def context(clips: ComparableClips) -> Context | None:
    """Score the referee, the probe alone and the stronger model, against which routers are read."""
    if clips.wrong is None:
        return None
    right, episodes, probe, stronger = ~clips.wrong, clips.episodes.tolist(), None, None
    if clips.signals.embedding is not None and clips.can_hold_out:
        hits = probe_out_of_fold(clips.signals, clips.truth, clips.episodes).argmax(axis=1) == clips.truth
        commonest = clips.truth == np.bincount(clips.truth).argmax()
        probe = ProbeAlone(
            accuracy=float(hits.mean()),
            p_beats_referee=p_better(hits, right, episodes),
            commonest_answer_accuracy=float(commonest.mean()),
            p_beats_commonest=p_better(hits, commonest, episodes),
        )
    if clips.strong_correct is not None:
        oracle = Cascade.of(clips.strong_correct.astype(int) - right, right, clips.strong_correct)
        stronger = Stronger(float(clips.strong_correct.mean()), _thinned(oracle.escalated, oracle.quality))
    return Context(float(right.mean()), probe, stronger)


def coverage_of(router: RouterFile) -> float:
    """Return the share of routed clips that the router is expected to accept."""
    coverage = router.evidence.get("coverage")
    return coverage if isinstance(coverage, float) else 0.0


def operating_point(clips: ComparableClips, router: RouterFile) -> Point | None:
    """Return the share that the router escalates, and the cascade's accuracy there.

    The cap on an episode escalates at random, so what it lets through is like all under the threshold.
    """
    if clips.strong_correct is None or clips.wrong is None:
        return None
    under = router.threshold is not None and routing_scores(router.fitted, clips.signals) <= router.threshold
    gains = (clips.strong_correct.astype(int) - ~clips.wrong)[under]
    forgone = coverage_of(router) * gains.mean() if gains.size else 0
    return 1 - coverage_of(router), float(np.clip(clips.strong_correct.mean() - forgone, 0, 1))


def probe_verdict(found: Context | None) -> str | None:
    """Say in a sentence how the probe by itself outscores the referee, if it does."""
    if not found or not (probe := found.probe) or probe.accuracy <= found.referee_accuracy:
        return None
    scores = f"{probe.accuracy:.1%} out of fold, against {found.referee_accuracy:.1%} at temperature 0"
    # Where one answer dominates, a probe that ignores the frames can still beat the referee.
    if probe.p_beats_commonest >= SIGNIFICANCE:
        return (
            f"The probe by itself outscores the referee ({scores}), but is not shown to beat giving every "
            f"clip the commonest answer ({probe.commonest_answer_accuracy:.1%}). Do not use it alone."
        )
    return (
        f"The probe by itself answers the question better than the referee: {scores} "
        f"({p_value(probe.p_beats_referee)}). On such footage it is the cheapest first stage of a cascade."
    )
