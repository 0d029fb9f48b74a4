"""The candidates' table, as the console and each eval's README show it."""

from collections.abc import Mapping, Sequence

from referee_lab.family.gold import Gold
from referee_lab.family.predictors.prompted import prompted_predictor
from referee_lab.family.scores import GoldClips
from referee_lab.family.scoring import NOT_RUN, Baseline, Bench, ceilings
from referee_lab.questions.runs import Run


def prompted_baselines(
    clips: GoldClips, runs: Mapping[str, Sequence[Run]], precision: float
) -> list[Baseline]:
    """Score prompted candidates from their replies alone."""
    predictors = [prompted_predictor(name, its, clips) for name, its in runs.items()]
    return Bench(clips, predictors, precision).baselines()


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
    """Put text on one line, with Markdown's marks escaped."""
    plain = " ".join(str(text).split())
    return "".join(f"\\{character}" if character in "\\|<>[]*" else character for character in plain)
