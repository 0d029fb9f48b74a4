"""Draws a study's charts as SVG files for a paper: fixed in size, dark on white, and with no style sheet."""

import re
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from referee_lab.report.study.charts import Chart, CurveChart, IntervalChart
from referee_lab.report.svg import Axis, tag

_INK, _FAINT, _GRID = "#1c2127", "#59636e", "#d5dae0"
_COLOURS = (_FAINT, "#a6761d", "#cc79a7", "#0b62c4", "#009e73", "#d55e00", "#8c6bb1")
_DASHES = ("2 3", "2 7", "5 5", "none", "12 3", "9 3 2 3", "5 2", "8 2 2 2 2 2")
# The light scheme of plots.css. Outcomes differ in their fill too, so that they survive a grey print.
_LOOKS: dict[str, dict[str, object]] = {
    "guide": {"stroke": _INK, "stroke_width": 1},
    "curve": {"stroke_width": 1.75},
    "chosen": {"stroke_width": 3.5},
    "marked": {"stroke": "#ffffff", "fill": _INK},
    "constant": {"stroke": _INK, "stroke_width": 1.25},
    "noise": {"stroke": _INK, "stroke_width": 1.25, "stroke_dasharray": "4 4"},
    "estimate": {"stroke": "#0b62c4", "fill": "#0b62c4"},
    "is-yes": {"stroke": "#15703a", "fill": "#15703a"},
    "is-cannot-tell": {"stroke": "#8a5a00", "fill": "#f3dfb5"},
    "is-no": {"stroke": "#b42318", "fill": "#ffffff"},
    **{f"c{place}": {"stroke": colour} for place, colour in enumerate(_COLOURS)},
    **{f"d{place}": {"stroke_dasharray": dashes} for place, dashes in enumerate(_DASHES)},
}
_WIDTH, _HEIGHT, _ROW, _MARGIN, _LETTER = 340, 220, 20, 16, 7
"""Of the plotted area, then of a row, around the figure, and a generous width for one letter."""
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def figure(chart: Chart) -> str:
    """Return the text of an SVG file."""
    return _intervals(chart) if isinstance(chart, IntervalChart) else _curves(chart)


def _look(kind: str) -> dict[str, object]:
    return {key: value for name in kind.split() for key, value in _LOOKS[name].items()}


def _text(words: str, x: float, y: float, anchor: str = "start", **more: object) -> Markup:
    return tag("text", _NOT_IN_XML.sub(" ", words), x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor, **more)


def _line(points: Iterable[tuple[float, float]], **look: object) -> Markup:
    return tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), **look | {"fill": "none"})


def _dot(x: float, y: float, **look: object) -> Markup:
    return tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=4, **look)


def _axis_across(axis: Axis, height: float) -> list[Markup]:
    marks = [_text(axis.title, _WIDTH / 2, height + 34, "middle")]
    for value, words in axis.ticks.items():
        x = _WIDTH * axis.share(value)
        marks += [_line([(x, 0), (x, height)], stroke=_GRID), _text(words, x, height + 16, "middle")]
    return marks


def _file(marks: Sequence[Markup], left: float, height: float, keys: Sequence[tuple[str, str, str]]) -> str:
    """Frame a plotted area that needs `left` for its labels. Each key is a shape, a kind and its meaning."""
    legend = []
    for place, (shape, kind, words) in enumerate(keys):
        x, y = _WIDTH + 24, 6 + place * _ROW
        sample = (
            _dot(x + 13, y, **_look(kind)) if shape == "dot" else _line([(x, y), (x + 26, y)], **_look(kind))
        )
        legend += [sample, _text(words, x + 32, y + 4)]
    width = left + _WIDTH + 56 + _LETTER * max(len(words) for *_, words in keys) + 2 * _MARGIN
    height = max(height + 38, len(keys) * _ROW) + 2 * _MARGIN
    return (
        tag(
            "svg",
            tag("rect", width=width, height=height, fill="#ffffff"),
            tag("g", *marks, *legend, transform=f"translate({left + _MARGIN} {_MARGIN})", fill=_INK),
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
        )
        + "\n"
    )


def _intervals(chart: IntervalChart) -> str:
    height = _ROW * len(chart.estimates)
    marks = _axis_across(chart.axis, height)
    for kind, (value, _) in chart.guides.items():
        marks.append(_line([(_WIDTH * chart.axis.share(value), y) for y in (0, height)], **_look(kind)))
    for place, estimate in enumerate(chart.estimates):
        y, look = (place + 0.5) * _ROW, _look(estimate.kind)
        marks.append(_text(estimate.name, -8, y + 4, "end"))
        ends = [_WIDTH * chart.axis.share(end) for end in (estimate.low, estimate.high) if end is not None]
        marks.append(_line([(x, y) for x in ends], **look, stroke_width=2))
        marks.append(_dot(_WIDTH * chart.axis.share(estimate.value or 0), y, **look))
    keys = [("dot", kind, words) for kind, words in chart.dots.items()]
    keys += [("line", kind, words) for kind, (_, words) in chart.guides.items()]
    return _file(marks, 8 + _LETTER * max(len(estimate.name) for estimate in chart.estimates), height, keys)


def _curves(chart: CurveChart) -> str:
    def place(x: float, y: float) -> tuple[float, float]:
        return _WIDTH * chart.across.share(x), _HEIGHT * (1 - chart.up.share(y))

    marks = _axis_across(chart.across, _HEIGHT)
    marks.append(_text(chart.up.title, -_HEIGHT / 2, -42, "middle", transform="rotate(-90)"))
    for value, words in chart.up.ticks.items():
        y = place(0, value)[1]
        marks += [_line([(0, y), (_WIDTH, y)], stroke=_GRID), _text(words, -6, y + 4, "end")]
    for curve in chart.curves:
        points, look = [place(*point) for point in curve.points], _look(curve.kind)
        marks.append(_line(points, **look) if points[1:] else _dot(*points[0], fill=look["stroke"]))
    keys = [("line", curve.kind, curve.name) for curve in chart.curves]
    if chart.marked:
        x, y = place(*chart.marked[0])
        marks.append(_dot(x, y, **_look("marked")))
        keys.append(("dot", "marked", chart.marked[1]))
    return _file(marks, 44, _HEIGHT, keys)
