"""The plots of a study's report."""

from collections.abc import Callable, Iterable, Sequence

from markupsafe import Markup

from referee_lab.family.baselines import Baseline, percent
from referee_lab.report.svg import Axis, Estimate, Plot, intervals, legend
from referee_lab.routing.comparison import ComparedRouter, Comparison, Point, RouterRow
from referee_lab.routing.router_file import RouterFile

# As many as the style sheet has. With no common factor, they pair up in 56 ways.
_COLOURS, _DASHES = 7, 8
Curve = tuple[Sequence[Point], str, str]
"""Its points, kind and name."""


def accuracy_plot(
    rows: Iterable[tuple[str, Baseline | RouterRow]], constant: float | None, noise: float | None
) -> Markup:
    """Plot each accuracy with its interval, against the constant answer and the noise ceiling."""
    estimates = [
        Estimate(name, row.accuracy, row.accuracy_low, row.accuracy_high)
        for name, row in rows
        if row.accuracy is not None
    ]
    lines = {"constant": f"Constant answer, {percent(constant)}"}
    if noise is not None:
        lines["noise"] = f"Noise ceiling, roughly {percent(noise)}"
    key = legend(circle={"estimate": "Accuracy on gold, with its 95% interval"}, line=lines)
    return intervals(estimates, {"constant": constant, "noise": noise}) + key if estimates else Markup()


class RouterPlots:
    def __init__(self, comparison: Comparison, router: RouterFile) -> None:
        self._comparison, self._router = comparison, router

    def _curves(self, points: Callable[[ComparedRouter], Sequence[Point]]) -> list[Curve]:
        curves = []
        for place, compared in enumerate(self._comparison.routers):
            chosen = self._router.threshold is not None and compared.row.router == self._router.router
            kind = f"curve c{place % _COLOURS} d{place % _DASHES}{' chosen' if chosen else ''}"
            curves.append((points(compared), kind, compared.row.router + (" (in use)" if chosen else "")))
        return [curve for curve in curves if curve[0]]

    def risk(self) -> Markup:
        measure = "Wrong at temperature 0" if self._comparison.context else "Hard"
        return _chart(
            "Share accepted", f"{measure}, of the accepted", self._curves(lambda compared: compared.risk)
        )

    def calibration(self) -> Markup:
        curves = [
            ([(0, 0), (1, 1)], "guide", "perfect"),
            *self._curves(lambda compared: compared.calibration),
        ]
        return _chart("Stated chance of hard", "Share that is hard", curves)

    def cascade(self) -> Markup:
        context, point = self._comparison.context, self._comparison.operating_point
        if not (context and context.stronger and point):
            return Markup()
        # The constant router's curve is already the line that chance would give.
        curves = [
            (context.stronger.oracle, "guide", "oracle"),
            *self._curves(lambda compared: compared.cascade),
        ]
        name = "Certified" if self._router.promise else "The router"
        marked = point, f"{name}: {point[0]:.0%} escalated"
        return _chart("Share escalated to the stronger model", "Right answers", curves, marked)


def _chart(across: str, up: str, curves: Sequence[Curve], marked: tuple[Point, str] | None = None) -> Markup:
    heights = [y for points, _, _ in curves for _, y in points] + ([marked[0][1]] if marked else [])
    plot = Plot(Axis.of_shares(across), Axis.of_shares(up, heights))
    marks, description = [plot.line(*curve) for curve in curves], f"{up}, by {across.lower()}."
    if marked:
        point, text = marked
        marks += [plot.upright(point[0], "guide"), plot.dot(point, "marked"), plot.label(point, text)]
        description += f" {text}."
    return plot.draw(description, marks) + legend(line={kind: name for _, kind, name in curves})
