"""The grid of questions by referees, with which the report and the console sum up a family."""

from collections.abc import Sequence
from dataclasses import dataclass

from referee_lab.family.baselines import percent
from referee_lab.report.study.charts import IntervalChart, within_chart
from referee_lab.report.study.findings import Finding, best_predictor
from referee_lab.report.study.pair_view import PairView

_HEADINGS = ("Trusted", "Mistakes predicted", "Escalating helps")


@dataclass(frozen=True)
class Cell:
    """A pair's three findings, each with its heading and its main figure."""

    view: PairView
    lines: Sequence[tuple[str, Finding, str]]

    @classmethod
    def of(cls, view: PairView) -> "Cell":
        if not (view.findings and view.summary):
            return cls(view, [])
        area, found = view.findings.prediction.figure, view.summary.escalation
        figures = (
            f"{percent(view.summary.referee.accuracy)} right",
            "" if area is None else f"AUROC {area:.2f}",
            f"{percent(found.accuracy)} at {found.share:.0%}"
            if found and view.findings.escalation.router
            else "",
        )
        return cls(view, list(zip(_HEADINGS, view.findings.by_question.values(), figures, strict=True)))

    @property
    def brief(self) -> str:
        if self.view.trouble:
            return self.view.trouble.status
        return ", ".join(f"{heading.lower()}: {finding.outcome}" for heading, finding, _ in self.lines)


class Grid:
    """A cell for each question and referee."""

    def __init__(self, views: Sequence[PairView]) -> None:
        self.cells = {view.pair.key: Cell.of(view) for view in views}
        self.questions = list({view.pair.question.name: view.pair.question for view in views}.values())
        self.referees = list(dict.fromkeys(view.pair.referee for view in views))
        weakest = min(views, key=lambda view: view.next_step.urgency)
        self.next_step = (
            f"for {weakest.pair.referee} on {weakest.pair.question.name}, {weakest.next_step.text}"
        )

    def chart(self) -> IntervalChart | None:
        """Plot each pair's best router."""
        rows = {
            f"{question}, {referee}: {best.router}": best
            for (question, referee), cell in self.cells.items()
            if cell.view.findings and cell.view.summary and (best := best_predictor(cell.view.summary))
        }
        return within_chart(rows)

    def describe(self) -> str:
        """Write the grid for the console, with a line for each pair."""
        rows = [["Question", "Model", *_HEADINGS]]
        for key, cell in self.cells.items():
            said = [
                f"{finding.outcome} ({figure})" if figure else finding.outcome
                for _, finding, figure in cell.lines
            ]
            rows.append([*key, *(said or [cell.brief.lower(), "", ""])])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
