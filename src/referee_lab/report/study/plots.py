"""Draws a study's charts for its page, where they follow the window's width and the colour scheme."""

from markupsafe import Markup

from referee_lab.report.study.charts import Chart, IntervalChart
from referee_lab.report.svg import Plot, intervals, legend


def inline_plot(chart: Chart | None) -> Markup:
    """Draw a chart with its legend, or nothing if there is none."""
    if chart is None:
        return Markup()
    if isinstance(chart, IntervalChart):
        places = {kind: place for kind, (place, _) in chart.guides.items()}
        lines = {kind: words for kind, (_, words) in chart.guides.items()}
        return intervals(chart.estimates, places, chart.axis) + legend(circle=chart.dots, line=lines)
    plot = Plot(chart.across, chart.up)
    marks = [plot.line(curve.points, curve.kind, curve.name) for curve in chart.curves]
    description = f"{chart.up.title}, by {chart.across.title.lower()}."
    if chart.marked:
        point, text = chart.marked
        marks += [
            plot.upright(point[0], "guide"),
            plot.dot(point, "marked"),
            plot.label((point[0], chart.up.high), text),
        ]
        description += f" {text}."
    return plot.draw(description, marks) + legend(line={curve.kind: curve.name for curve in chart.curves})
