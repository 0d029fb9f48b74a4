"""How well each candidate predicts gold, beside what a constant answer and a perfect predictor would get."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

from referee_lab.family.questions import EASY, GOLD_ANSWERS, HARD
from referee_lab.family.runs import Run
from referee_lab.family.statistics import auroc, clips_needed, noise_ceiling, p_better, proportion
from referee_lab.files import Row

BASELINE_COLUMNS = [
    "model", "accuracy", "scored", "errors", "correct", "unparsed", "accuracy_low", "accuracy_high",
    "balanced_accuracy", "easy_as_easy", "easy_as_hard", "hard_as_easy", "hard_as_hard", "share_easy",
    "share_hard", "auroc", "constant_answer", "constant_accuracy", "p_beats_constant", "gold_agreement",
    "noise_ceiling", "clips_needed", "status", "reason",
]  # fmt: skip
NOT_RUN = "not run"


def best_constant(answers: Iterable[str]) -> tuple[str, float]:
    counts = Counter(answers)
    answer = max(sorted(counts, reverse=True), key=lambda name: counts[name])
    return answer, counts[answer] / counts.total()


def ceilings(gold: Sequence[Row]) -> Row:
    constant, accuracy = best_constant(row["gold"] for row in gold)
    noise = noise_ceiling([int(row["correct"]) for row in gold], int(gold[0]["repeats"]))
    return {
        "constant_answer": constant,
        "constant_accuracy": accuracy,
        "gold_agreement": noise.agreement if noise else None,
        "noise_ceiling": noise.best_accuracy if noise else None,
    }


def derive_baselines(
    candidates: Mapping[str, Sequence[Run]],
    not_run: Mapping[str, str],
    gold: Sequence[Row],
    episodes: Mapping[str, Hashable],
    precision: float,
) -> list[Row]:
    shared, truth = ceilings(gold), {row["id"]: row["gold"] for row in gold}
    rows = []
    for model, runs in candidates.items():
        scored = [run for run in runs if run.error is None]
        row = {"model": model, "scored": len(scored), "errors": len(runs) - len(scored), **shared}
        row |= {"status": NOT_RUN if model in not_run else "ran", "reason": not_run.get(model)}
        if scored:
            row |= _figures(
                scored, [truth[r.id] for r in scored], [episodes[r.id] for r in scored], precision
            )
        rows.append({column: row.get(column) for column in BASELINE_COLUMNS})
    return rows


def _figures(runs: Sequence[Run], gold: Sequence[str], episodes: Sequence[Hashable], precision: float) -> Row:
    hits = [run.answer == answer for run, answer in zip(runs, gold, strict=True)]
    interval = proportion(hits, episodes)
    confusion = Counter((answer, run.answer) for run, answer in zip(runs, gold, strict=True))
    given, classes = Counter(run.answer for run in runs), Counter(gold)
    # The rival is the best constant on the very clips that this candidate was scored on.
    constant, constant_accuracy = best_constant(gold)
    weighed = [(run.probabilities, g == HARD) for run, g in zip(runs, gold, strict=True) if run.probabilities]
    return {
        "accuracy": interval.value,
        "correct": sum(hits),
        "unparsed": given[None],
        "accuracy_low": interval.low,
        "accuracy_high": interval.high,
        "balanced_accuracy": sum(confusion[g, g] / classes[g] for g in classes) / 2
        if len(classes) == 2
        else None,
        **{f"{g}_as_{answer}": confusion[g, answer] for g in GOLD_ANSWERS for answer in GOLD_ANSWERS},
        "share_easy": given[EASY] / len(runs),
        "share_hard": given[HARD] / len(runs),
        "auroc": auroc([chance_of_hard(p) for p, _ in weighed], [hard for _, hard in weighed]),
        "constant_answer": constant,
        "constant_accuracy": constant_accuracy,
        "p_beats_constant": p_better(hits, [answer == constant for answer in gold], episodes),
        "clips_needed": clips_needed(interval.value, interval.design_effect, precision),
    }


def chance_of_hard(probabilities: Mapping[str, float]) -> float:
    return probabilities.get(HARD, 1 - probabilities.get(EASY, 0))


def percent(share: float | str | None) -> str:
    return "-" if share in (None, "") else f"{float(share or 0):.1%}"


def baselines_table(rows: Sequence[Row], gold: Sequence[Row]) -> str:
    """Markdown, which reads as well in a terminal as in a README."""
    shared = ceilings(gold)
    lines = [["Model", "Accuracy", "Scored", "Errors", "95% interval"]]
    for row in rows:
        accuracy = NOT_RUN if row["status"] == NOT_RUN else percent(row["accuracy"])
        low, high = percent(row["accuracy_low"]), percent(row["accuracy_high"])
        interval = "-" if low == "-" else f"{low} to {high}"
        lines.append(
            [markdown_text(row["model"]), accuracy, str(row["scored"]), str(row["errors"]), interval]
        )
    constant = f'Always "{shared["constant_answer"]}" (constant-answer ceiling)'
    lines.append([constant, percent(shared["constant_accuracy"]), str(len(gold)), "0", "-"])
    widths = [max(len(line[column]) for line in lines) for column in range(5)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    notes = [
        markdown_text(f"{r['model']} was not run: {r['reason']}") for r in rows if r["status"] == NOT_RUN
    ]
    return "\n\n".join(["\n".join(table), *notes])


def markdown_text(text: object) -> str:
    plain = " ".join(str(text).split())
    return "".join(f"\\{character}" if character in "\\|<>[]*" else character for character in plain)
