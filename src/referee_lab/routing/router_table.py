"""routers.csv: every predictor of a pair as a router, by the errors that it finds and its cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from referee_lab.family.auroc import CHANCE, auroc_by_episode
from referee_lab.family.scores import CANDIDATE, GoldClips, Predictor
from referee_lab.family.scoring import Bench, best_constant
from referee_lab.questions.runs import Run
from referee_lab.routing.escalation import Escalation, Outcomes, escalation_at
from referee_lab.routing.metrics import Cascade, aurc, calibration, calibration_error, risk_coverage
from referee_lab.routing.pair_summary import PairSummary, Point, RefereeScore, RouterRow, ScoredRouter
from referee_lab.routing.routers import KINDS
from referee_lab.stats import Flags, Floats, p_better, proportion

APPLICABLE = ("router", "learned", "function")
"""The kinds of predictor that `route` can apply to new footage."""
_POINTS = 100


@dataclass(frozen=True)
class Cost:
    """What a router takes for each clip, as columns of routers.csv."""

    calls_per_clip: int = 0
    tokens_per_clip: float | None = 0
    encoder_frames_per_clip: int = 0

    @classmethod
    def of_calls(cls, runs: Sequence[Run]) -> "Cost":
        counted = [run for run in runs if run.prompt_tokens]
        total = sum((run.prompt_tokens or 0) + (run.completion_tokens or 0) for run in counted)
        tokens = total / len({run.id for run in counted}) if counted else None
        return cls(len({run.repeat for run in runs}), tokens)


class RouterTable:
    """One pair's routers, scored on gold and on the referee's errors."""

    def __init__(self, bench: Bench, outcomes: Outcomes, costs: Mapping[str, Cost]) -> None:
        self.pair, self._bench, self._outcomes = bench.clips.pair, bench, outcomes
        self._predictors = {its.router_name: its for its in bench.predictors if its.scored.any()}
        self._stronger_is_better = bool(len(outcomes.rows)) and outcomes.stronger_is_better
        self.routers = {
            name: self._scored(its, costs.get(name, Cost())) for name, its in self._predictors.items()
        }

    def best(self, kinds: Sequence[str] | None = None) -> tuple[ScoredRouter | None, int]:
        """Return the router that finds errors best, and from how many of these kinds it was picked.

        One that is shown to beat chance comes first, and then one that `route` can apply.
        """
        rivals = [its for its in self.routers.values() if its.is_ranked and (not kinds or its.kind in kinds)]
        best = max(
            rivals,
            key=lambda its: (its.beats_chance, its.kind in APPLICABLE, round(its.auroc_errors or 0, 9)),
            default=None,
        )
        return best, max(1, len(rivals))

    def named(self, name: str) -> ScoredRouter | None:
        """Return the router of this name, which may leave out "candidate:". None if it scored no clip."""
        return self.routers.get(name if name in KINDS else CANDIDATE + name.removeprefix(CANDIDATE))

    def escalation(
        self, name: str, share: float, tried: int = 1, accepted: Flags | None = None
    ) -> Escalation | None:
        """Return what a router buys at a share. The clips that a threshold has `accepted` go last."""
        if not len(self._outcomes.rows):
            return None
        scores = self._scores(self._predictors.get(name, self._predictors["constant"]))
        if accepted is not None:  # The cap on an episode escalates some of them, at random.
            scores = np.where(accepted[self._outcomes.rows], -np.inf, scores)
        beats_chance = name in self.routers and self.routers[name].beats_chance
        return escalation_at(share, name, scores, beats_chance, self._outcomes, tried)

    def summary(self, in_use: Escalation | None = None) -> PairSummary:
        """Sum the pair up by the router in use, or else by the best one at a share that suits the referee."""
        outcomes, escalation, oracle = self._outcomes, in_use, []
        if len(outcomes.rows):
            best, tried = self.best()
            name = best.row.router if best else "constant"
            escalation = in_use or self.escalation(name, outcomes.suggested_share(), tried)
            cascade = self._cascade((outcomes.right_if_escalated - outcomes.right).astype(float))
            oracle = _thinned(cascade.escalated, cascade.quality)
        return PairSummary(
            pair=self.pair,
            referee=_referee_score(self._bench.clips),
            routers=list(self.routers.values()),
            tried=self._bench.tried,
            escalation=escalation,
            is_in_use=in_use is not None,
            stronger_is_better=self._stronger_is_better,
            at_temperature_zero=outcomes.at_temperature_zero,
            oracle=oracle,
        )

    def _scores(self, predictor: Predictor) -> Floats:
        """Return its scores of the clips with outcomes. A cascade escalates a clip that has none."""
        return np.where(predictor.scored, predictor.score, np.inf)[self._outcomes.rows]

    def _cascade(self, scores: Floats) -> Cascade:
        outcomes = self._outcomes
        return Cascade.of(
            scores, outcomes.right / outcomes.calls, outcomes.right_if_escalated / outcomes.calls
        )

    def _scored(self, predictor: Predictor, cost: Cost) -> ScoredRouter:
        on_gold, outcomes, calibrated = self._bench.score(predictor), self._outcomes, []
        name = predictor.router_name
        decides = KINDS[name].decides if name in KINDS else "before"
        row = RouterRow(
            router=name, decides=decides, clips=on_gold.scored, **vars(cost), **on_gold.columns_of(RouterRow)
        )
        if (stated := ~np.isnan(predictor.chance)).any():
            chances, hard = predictor.chance[stated], self._bench.clips.hard[stated]
            brier = float(((chances - hard) ** 2).mean())
            row = replace(row, brier=brier, calibration_error=calibration_error(chances, hard))
            calibrated = [(round(said, 4), round(seen, 4)) for said, seen, _ in calibration(chances, hard)]
        is_ranked = on_gold.is_ranked and predictor.kind != "reference"
        if not len(outcomes.rows):
            return ScoredRouter(row, predictor.kind, is_ranked, False, None, [], calibrated, [])

        scores = self._scores(predictor)
        found, cascade = auroc_by_episode(scores, outcomes.errors, outcomes.episodes), self._cascade(scores)
        area = found.value if found else None
        low, _ = (found and found.interval(self._bench.tried)) or (0.0, 1.0)
        row = replace(row, aurc=aurc(scores, outcomes.errors))
        if found and outcomes.at_temperature_zero:
            ends = found.interval() or (None, None)
            row = replace(row, auroc_errors=area, auroc_errors_low=ends[0], auroc_errors_high=ends[1])
        # These are shares of the gap between the two models, which mean nothing if that may be chance.
        if outcomes.stronger_right is not None and self._stronger_is_better:
            row = replace(row, apgr=cascade.apgr, cpt50=cascade.cpt(0.5), cpt80=cascade.cpt(0.8))
        return ScoredRouter(
            row=row,
            kind=predictor.kind,
            is_ranked=is_ranked,
            beats_chance=is_ranked and low > CHANCE,
            auroc_errors=area,
            risk=_thinned(*risk_coverage(scores, outcomes.errors)),
            calibration=calibrated,
            cascade=_thinned(cascade.escalated, cascade.quality),
        )


def _referee_score(clips: GoldClips) -> RefereeScore:
    right, repeats = np.array([row.correct for row in clips.gold]), clips.gold[0].repeats
    accuracy = proportion(right / repeats, clips.episodes)
    answer, share = best_constant(clips.truth.tolist())
    constant_right = repeats * (clips.truth == answer)
    return RefereeScore(
        *accuracy[:3],
        constant_answer=answer,
        constant_accuracy=share,
        p_above_constant=p_better(right, constant_right, clips.episodes),
        p_below_constant=p_better(constant_right, right, clips.episodes),
        clips=len(clips),
        episodes=len(np.unique(clips.episodes)),
        hard=int(clips.hard.sum()),
    )


def _thinned(x: Floats, y: Floats) -> list[Point]:
    """Keep enough of a curve's points to draw it, and its highest."""
    kept = np.unique(np.append(np.linspace(0, len(x) - 1, _POINTS).round().astype(int), y.argmax()))
    return [(round(float(a), 4), round(float(b), 4)) for a, b in zip(x[kept], y[kept], strict=True)]
