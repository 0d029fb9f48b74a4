"""What a study's plots show, as plain data. The page and the files of figures/ draw the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from referee_lab.family.auroc import CHANCE
from referee_lab.family.baselines import percent
from referee_lab.family.scoring import CANNOT_TELL, NO, YES, Ceilings
from referee_lab.report.rendering import outcome_class
from referee_lab.report.svg import Axis, Estimate, Point
from referee_lab.routing.pair_summary import PairSummary, RouterRow, ScoredRouter

# As many as the style sheet has. With no common factor, they pair up in 56 ways.
_COLOURS, _DASHES = 7, 8
_OUTCOMES = {YES: "Predicts the referee", CANNOT_TELL: "Cannot tell", NO: "Does not"}
_AUROC_TICKS = {n / 4: f"{n / 4:g}" for n in range(5)}


@dataclass(frozen=True)
class Curve:
    points: Sequence[Point]
    kind: str
    """Classes of the style sheet."""
    name: str


@dataclass(frozen=True)
class CurveChart:
    across: Axis
    up: Axis
    curves: Sequence[Curve]
    marked: tuple[Point, str] | None = None


@dataclass(frozen=True)
class IntervalChart:
    """A row for each estimate, crossed by upright lines."""

    axis: Axis
    estimates: Sequence[Estimate]
    dots: Mapping[str, str]
    """What each kind of estimate means."""
    guides: Mapping[str, tuple[float, str]]
    """The place and the meaning of each kind of line."""


Chart = CurveChart | IntervalChart


def within_chart(rows: Mapping[str, RouterRow], ceiling: float | None = None) -> IntervalChart | None:
    """Plot each row's `auroc_within` under its name, in the colour of its `predicts_referee`."""
    shown = {name: row for name, row in rows.items() if row.auroc_within is not None}
    estimates = [
        Estimate(
            name,
            row.auroc_within,
            row.auroc_within_low,
            row.auroc_within_high,
            outcome_class(row.predicts_referee),
        )
        for name, row in shown.items()
    ]
    present = {row.predicts_referee for row in shown.values()}
    dots = {outcome_class(outcome): words for outcome, words in _OUTCOMES.items() if outcome in present}
    guides = {"constant": (CHANCE, "Guessing")}
    if ceiling is not None:
        guides["noise"] = ceiling, f"Ceiling, {ceiling:.2f}"
    axis = Axis("AUROC among clips with the same true answer", 0, 1, _AUROC_TICKS)
    return IntervalChart(axis, estimates, dots, guides) if estimates else None


def pair_charts(summary: PairSummary, shared: Ceilings, stronger: str | None) -> dict[str, Chart]:
    """Return the plots that a pair has the figures for, by the names of their files."""
    compared = [its.row for its in summary.routers if its.is_ranked or its.kind == "reference"]
    rows = {row.router: row for row in compared if row.router not in ("constant", "random")}
    ceiling = next((row.auroc_within_ceiling for row in rows.values()), None)
    errors = "Wrong at temperature 0" if summary.at_temperature_zero else "Hard"
    perfect = Curve([(0, 0), (1, 1)], "guide", "perfect")
    charts = {
        "prediction": within_chart(rows, ceiling),
        "errors": _errors_chart(summary),
        "accuracy": _accuracy_chart(compared, shared),
        "escalation": _escalation_chart(summary, stronger),
        "risk": _curve_chart(
            "Share accepted", f"{errors}, of the accepted", _curves(summary, lambda its: its.risk)
        ),
        "calibration": _curve_chart(
            "Stated chance of hard",
            "Share that is hard",
            [perfect, *_curves(summary, lambda its: its.calibration)],
        ),
    }
    return {name: chart for name, chart in charts.items() if chart}


def noise_ceiling_of(shared: Ceilings) -> float | None:
    """Return the noise ceiling, unless one class, or repeats that never differ, leave it no meaning."""
    return None if 1 in (shared.constant_accuracy, shared.noise_ceiling) else shared.noise_ceiling


def _errors_chart(summary: PairSummary) -> IntervalChart | None:
    kinds = {True: outcome_class(YES), False: outcome_class(CANNOT_TELL)}
    shown = [(its.row, kinds[its.beats_chance]) for its in summary.routers if its.is_ranked]
    estimates = [
        Estimate(row.router, row.auroc_errors, row.auroc_errors_low, row.auroc_errors_high, kind)
        for row, kind in shown
        if row.auroc_errors is not None
    ]
    axis = Axis("AUROC for the wrong answers at temperature 0", 0, 1, _AUROC_TICKS)
    dots = {kinds[True]: "Beats chance", kinds[False]: "Not shown to beat it"}
    return IntervalChart(axis, estimates, dots, {"constant": (CHANCE, "Guessing")}) if estimates else None


def _accuracy_chart(rows: Sequence[RouterRow], shared: Ceilings) -> IntervalChart | None:
    estimates = [
        Estimate(row.router, row.accuracy, row.accuracy_low, row.accuracy_high)
        for row in rows
        if row.accuracy is not None and row.router != "constant"
    ]
    guides = {
        "constant": (
            shared.constant_accuracy,
            f'Always "{shared.constant_answer}", {percent(shared.constant_accuracy)}',
        )
    }
    if (noise := noise_ceiling_of(shared)) is not None:
        guides["noise"] = noise, f"Noise ceiling, roughly {percent(noise)}"
    dots = {"estimate": "Accuracy, with its 95% interval"}
    return IntervalChart(Axis.of_shares("Accuracy on gold"), estimates, dots, guides) if estimates else None


def _escalation_chart(summary: PairSummary, stronger: str | None) -> CurveChart | None:
    if not (found := summary.escalation) or summary.referee.constant_accuracy == 1:
        return None
    marked = None
    if found.beats_chance or summary.is_in_use:
        marked = (
            (found.share, found.accuracy),
            f"{found.share:.0%} escalated, {percent(found.accuracy)} right",
        )
    curves = [Curve(summary.oracle, "guide", "the best possible"), *_curves(summary, lambda its: its.cascade)]
    taker = "a person" if found.stronger_accuracy is None else stronger
    return _curve_chart(f"Share escalated to {taker}", "Right answers", curves, marked)


def _curves(summary: PairSummary, points: Callable[[ScoredRouter], Sequence[Point]]) -> list[Curve]:
    """Return a curve for each ranked router, and that of `constant`, which is what chance gives."""
    found, curves = summary.escalation, []
    named = found.router if found and (found.beats_chance or summary.is_in_use) else None
    shown = [its for its in summary.routers if its.row.router == "constant"]
    for place, its in enumerate([*shown, *(its for its in summary.routers if its.is_ranked)]):
        kind = f"curve c{place % _COLOURS} d{place % _DASHES}"
        name = "chance" if its.row.router == "constant" else its.row.router
        if its.row.router == named:
            kind, name = f"curve c{place % _COLOURS} chosen", name + " (in use)" * summary.is_in_use
        curves.append(Curve(points(its), kind, name))
    return [curve for curve in curves if curve.points]


def _curve_chart(
    across: str, up: str, curves: Sequence[Curve], marked: tuple[Point, str] | None = None
) -> CurveChart | None:
    if not any(curve.kind != "guide" for curve in curves):
        return None
    heights = [y for curve in curves for _, y in curve.points] + ([marked[0][1]] if marked else [])
    return CurveChart(Axis.of_shares(across), Axis.of_shares(up, heights), curves, marked)
