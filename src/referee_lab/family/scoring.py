"""Scores any predictor against gold. The rows of baselines.csv, routers.csv and transfer.csv start here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.family.auroc import CHANCE, Auroc, auroc_by_episode
from referee_lab.family.evals import EASY, HARD
from referee_lab.family.gold import Gold
from referee_lab.family.scores import NAMES_NO_ANSWER, GoldClips, Predictor
from referee_lab.stats import Flags, Floats, clips_needed, noise_ceiling, p_below_best, p_better, proportion

NOT_RUN = "not run"
YES, NO, CANNOT_TELL = "yes", "no", "cannot tell"
USEFUL_AUROC = 0.6
RANKED_SHARE = 0.9
"""A predictor that scored less of the clips may have skipped the difficult ones, and is not ranked."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """How well scores put hard clips above easy ones: the columns that all three tables share."""

    auroc_low: float | None = None
    auroc_high: float | None = None
    auroc_within: float | None = None
    """Among pairs of clips with the same true answer."""
    auroc_within_low: float | None = None
    auroc_within_high: float | None = None
    predicts_referee: str | None = None
    p_predicts_referee: float | None = None
    """Two-sided, and multiplied by the number of predictors tried."""
    auroc_within_ceiling: float | None = None
    lead_over_question_only: float | None = None
    lead_low: float | None = None
    lead_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class _Accuracy:
    model: str
    accuracy: float | None = None
    scored: int
    errors: int
    correct: int | None = None
    unparsed: int | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    balanced_accuracy: float | None = None
    easy_as_easy: int | None = None
    easy_as_hard: int | None = None
    hard_as_easy: int | None = None
    hard_as_hard: int | None = None
    share_easy: float | None = None
    share_hard: float | None = None
    auroc: float | None = None
    constant_answer: str
    constant_accuracy: float
    p_beats_constant: float | None = None
    gold_agreement: float | None
    noise_ceiling: float | None
    clips_needed: int | None = None
    status: str
    reason: str | None
    trained: bool = False
    p_below_best: float | None = None
    kind: str = "prompted"


@dataclass(frozen=True, kw_only=True)
class Baseline(Ranking, _Accuracy):
    """A predictor's figures on gold, and a row of baselines.csv. One that scored nothing has none."""

    @property
    def is_ranked(self) -> bool:
        return self.scored > 0 and self.scored >= RANKED_SHARE * (self.scored + self.errors)

    def columns_of(self, table: type[Any]) -> dict[str, Any]:
        """Return those of its figures that are also columns of another table's rows."""
        return {
            column.name: getattr(self, column.name) for column in fields(table) if hasattr(self, column.name)
        }


class Ceilings(NamedTuple):
    """What a constant answer scores on gold, and what a perfect predictor would."""

    constant_answer: str
    constant_accuracy: float
    gold_agreement: float | None
    noise_ceiling: float | None


def best_constant(answers: Iterable[str]) -> tuple[str, float]:
    """Return the commonest answer, and its share."""
    counts = Counter(answers)
    answer = max(sorted(counts, reverse=True), key=lambda name: counts[name])
    return answer, counts[answer] / counts.total()


def ceilings(gold: Sequence[Gold]) -> Ceilings:
    """Return the accuracy of a constant answer, and that of one who knew each clip's chances."""
    noise = noise_ceiling([clip.correct for clip in gold], gold[0].repeats)
    return Ceilings(*best_constant(clip.gold for clip in gold), *(noise or (None, None)))


class Bench:
    """One pair's gold, with the predictors that were tried on it."""

    def __init__(self, clips: GoldClips, predictors: Sequence[Predictor], precision: float = 0.05) -> None:
        self.clips, self.predictors, self._precision = clips, predictors, precision
        self.tried = max(1, sum(its.kind != "reference" and bool(its.scored.any()) for its in predictors))
        self._ceilings = ceilings(clips.gold)
        self._answers = np.unique(clips.truth, return_inverse=True)[1]
        self._question_only = next((its for its in predictors if its.name == QUESTION_ONLY), None)
        known = ~np.isnan(clips.p_easy)
        best = self._within(-clips.p_easy, known) if known.mean() >= RANKED_SHARE else None
        self._ceiling = best.value if best else None

    def score(self, predictor: Predictor) -> Baseline:
        """Return every figure of one predictor, on the clips that it scored."""
        scored = int(predictor.scored.sum())
        row = Baseline(
            model=predictor.name,
            kind=predictor.kind,
            scored=scored,
            errors=0 if predictor.not_run and not scored else len(self.clips) - scored,
            status=NOT_RUN if predictor.not_run else "ran",
            reason=predictor.not_run,
            trained=predictor.trained,
            **self._ceilings._asdict(),
        )
        if not scored:
            return row
        row = self._with_ranking(row, predictor)
        return self._with_accuracy(row, predictor) if (predictor.says != "").any() else row

    def baselines(self) -> list[Baseline]:
        """Score the candidates, and test the accuracy of each against the best."""
        candidates = [its for its in self.predictors if its.is_candidate]
        rows = [self.score(its) for its in candidates]
        ranked = {row.model for row in rows if row.is_ranked and row.accuracy is not None}
        rivals = [its for its in candidates if its.name in ranked]
        if len(rivals) < 2 or not (shared := np.all([its.scored for its in rivals], axis=0)).any():
            return rows
        gold = np.where(self.clips.hard, HARD, EASY)
        chances = p_below_best([(its.says == gold)[shared] for its in rivals], self.clips.episodes[shared])
        below_best = {its.name: chance for its, chance in zip(rivals, chances, strict=True)}
        return [replace(row, p_below_best=below_best.get(row.model)) for row in rows]

    def _within(self, scores: Floats, rows: Flags) -> Auroc | None:
        """Return the AUROC among clips with the same true answer, or None if they are too few to judge by."""
        found = auroc_by_episode(
            scores[rows], self.clips.hard[rows], self.clips.episodes[rows], self._answers[rows]
        )
        return found if found and found.interval() else None

    def _with_ranking(self, row: Baseline, predictor: Predictor) -> Baseline:
        rows = predictor.scored
        overall = auroc_by_episode(predictor.score[rows], self.clips.hard[rows], self.clips.episodes[rows])
        if overall:
            low, high = overall.interval() or (None, None)
            row = replace(row, auroc=overall.value, auroc_low=low, auroc_high=high)
        within = self._within(predictor.score, rows)
        row = replace(row, predicts_referee=_predicts(within, self.tried), auroc_within_ceiling=self._ceiling)
        if not within:
            return row
        low, high = within.interval() or (None, None)
        row = replace(row, auroc_within=within.value, auroc_within_low=low, auroc_within_high=high)
        row = replace(row, p_predicts_referee=min(1.0, 2 * self.tried * (within.p_above_chance or 0)))
        probe = self._question_only
        if probe and probe.name != predictor.name and probe.scored[rows].all():
            rival = self._within(probe.score, rows)
            if rival and (lead := within.lead_over(rival)):
                row = replace(row, lead_over_question_only=lead[0], lead_low=lead[1], lead_high=lead[2])
        return row

    def _with_accuracy(self, row: Baseline, predictor: Predictor) -> Baseline:
        rows = predictor.scored
        hard, episodes, says = self.clips.hard[rows], self.clips.episodes[rows], predictor.says[rows]
        says_easy, says_hard = says == EASY, says == HARD
        hits = np.where(hard, says_hard, says_easy)
        interval = proportion(hits, episodes)
        # The rival is the best constant on the very clips that this predictor scored.
        constant_is_hard = hard.mean() >= 0.5
        has_both = hard.any() and not hard.all()
        return replace(
            row,
            accuracy=interval.value,
            correct=int(hits.sum()),
            unparsed=int((says == NAMES_NO_ANSWER).sum()),
            accuracy_low=interval.low,
            accuracy_high=interval.high,
            balanced_accuracy=float(hits[hard].mean() + hits[~hard].mean()) / 2 if has_both else None,
            easy_as_easy=int(says_easy[~hard].sum()),
            easy_as_hard=int(says_hard[~hard].sum()),
            hard_as_easy=int(says_easy[hard].sum()),
            hard_as_hard=int(says_hard[hard].sum()),
            share_easy=float(says_easy.mean()),
            share_hard=float(says_hard.mean()),
            constant_answer=HARD if constant_is_hard else EASY,
            constant_accuracy=float((hard == constant_is_hard).mean()),
            p_beats_constant=p_better(hits, hard == constant_is_hard, episodes),
            clips_needed=clips_needed(interval.value, interval.design_effect, self._precision),
        )


def _predicts(within: Auroc | None, tried: int) -> str:
    """Say whether scores know more of the referee than the true answer tells, among `tried` predictors."""
    low, high = (within and within.interval(tried)) or (0.0, 1.0)
    if low > CHANCE:
        return YES
    return NO if high < USEFUL_AUROC else CANNOT_TELL
