"""How well each candidate predicts gold, beside what a constant answer and a perfect predictor would get."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

from referee_lab.family.evals import EASY, HARD
from referee_lab.family.gold import Gold, gold_answers
from referee_lab.family.predictors.prompted import prompted_predictor
from referee_lab.family.scores import GoldClips
from referee_lab.family.scoring import NOT_RUN, Baseline, Bench, best_constant, ceilings
from referee_lab.questions.runs import Run
from referee_lab.stats import auroc, clips_needed, p_below_best, p_better, proportion

__all__ = ["Baseline", "best_constant", "ceilings"]


def prompted_baselines(
    clips: GoldClips, runs: Mapping[str, Sequence[Run]], precision: float
) -> list[Baseline]:
    """Score prompted candidates from their replies alone."""
    predictors = [prompted_predictor(name, its, clips) for name, its in runs.items()]
    return Bench(clips, predictors, precision).baselines()


def derive_baselines(
    candidates: Mapping[str, Sequence[Run]],
    not_run: Mapping[str, str],
    gold: Sequence[Gold],
    episodes: Mapping[str, Hashable],
    precision: float,
    trained: Collection[str] = (),
) -> list[Baseline]:
    """Score each candidate against gold. `trained` names those that were fitted on a training split."""
    shared, truth, baselines = ceilings(gold), gold_answers(gold), []
    below_best = _chances_below_best(candidates, truth, episodes)
    for model, runs in candidates.items():
        scored = [run for run in runs if run.error is None]
        baseline = Baseline(
            model=model,
            scored=len(scored),
            errors=len(runs) - len(scored),
            status=NOT_RUN if model in not_run else "ran",
            reason=not_run.get(model),
            trained=model in trained,
            p_below_best=below_best.get(model),
            **shared._asdict(),
        )
        answers, groups = [truth[run.id] for run in scored], [episodes[run.id] for run in scored]
        baselines.append(_with_figures(baseline, scored, answers, groups, precision) if scored else baseline)
    return baselines


def _chances_below_best(
    candidates: Mapping[str, Sequence[Run]], gold: Mapping[str, str], episodes: Mapping[str, Hashable]
) -> dict[str, float]:
    """Test each candidate against the best, on the clips that all of them answered."""
    hits = {
        model: {run.id: run.answer == gold[run.id] for run in runs if run.error is None}
        for model, runs in candidates.items()
    }
    hits = {model: its for model, its in hits.items() if its}
    shared = [clip for clip in gold if all(clip in its for its in hits.values())]
    if len(hits) < 2 or not shared:
        return {}
    chances = p_below_best(
        [[its[clip] for clip in shared] for its in hits.values()], [episodes[clip] for clip in shared]
    )
    return dict(zip(hits, chances, strict=True))


def _with_figures(
    baseline: Baseline,
    runs: Sequence[Run],
    gold: Sequence[str],
    episodes: Sequence[Hashable],
    precision: float,
) -> Baseline:
    hits = [run.answer == answer for run, answer in zip(runs, gold, strict=True)]
    interval = proportion(hits, episodes)
    confusion = Counter((answer, run.answer) for run, answer in zip(runs, gold, strict=True))
    given, classes = Counter(run.answer for run in runs), Counter(gold)
    # The rival is the best constant on the very clips that this candidate was scored on.
    constant, constant_accuracy = best_constant(gold)
    weighed = [(run.probabilities, g == HARD) for run, g in zip(runs, gold, strict=True) if run.probabilities]
    balanced = sum(confusion[g, g] / classes[g] for g in classes) / 2 if len(classes) == 2 else None
    return replace(
        baseline,
        accuracy=interval.value,
        correct=sum(hits),
        unparsed=given[None],
        accuracy_low=interval.low,
        accuracy_high=interval.high,
        balanced_accuracy=balanced,
        easy_as_easy=confusion[EASY, EASY],
        easy_as_hard=confusion[EASY, HARD],
        hard_as_easy=confusion[HARD, EASY],
        hard_as_hard=confusion[HARD, HARD],
        share_easy=given[EASY] / len(runs),
        share_hard=given[HARD] / len(runs),
        auroc=auroc([chance_of_hard(p) for p, _ in weighed], [hard for _, hard in weighed]),
        constant_answer=constant,
        constant_accuracy=constant_accuracy,
        p_beats_constant=p_better(hits, [answer == constant for answer in gold], episodes),
        clips_needed=clips_needed(interval.value, interval.design_effect, precision),
    )


def chance_of_hard(probabilities: Mapping[str, float]) -> float:
    return probabilities.get(HARD, 1 - probabilities.get(EASY, 0))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def baselines_table(rows: Sequence[Baseline], gold: Sequence[Gold]) -> str:
    """Write the baselines as Markdown, which reads as well in a terminal as in a README."""
    shared = ceilings(gold)
    lines = [["Model", "Accuracy", "Scored", "Errors", "95% interval"]]
    for row in rows:
        accuracy = NOT_RUN if row.status == NOT_RUN else percent(row.accuracy)
        low, high = percent(row.accuracy_low), percent(row.accuracy_high)
        interval = "-" if low == "-" else f"{low} to {high}"
        name = markdown_text(row.model) + (" (trained)" if row.trained else "")
        lines.append([name, accuracy, str(row.scored), str(row.errors), interval])
    constant = f'Always "{shared.constant_answer}" (constant-answer ceiling)'
    lines.append([constant, percent(shared.constant_accuracy), str(len(gold)), "0", "-"])
    widths = [max(len(line[column]) for line in lines) for column in range(5)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    notes = [markdown_text(f"{r.model} was not run: {r.reason}") for r in rows if r.status == NOT_RUN]
    return "\n\n".join(["\n".join(table), *notes])


def markdown_text(text: object) -> str:
    plain = " ".join(str(text).split())
    return "".join(f"\\{character}" if character in "\\|<>[]*" else character for character in plain)
