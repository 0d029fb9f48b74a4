"""Draws plots as inline SVG. Places are percentages, so a plot fills any width and text keeps its size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from markupsafe import Markup

Point = tuple[float, float]
_STRIP_COLUMNS = 400
_TIME_STEPS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """Write an element, with text and values escaped. `class_` gives class, and `aria_label` aria-label."""
    stated = Markup().join(
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), value)
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, stated, Markup().join(children))


def _at(share: float) -> str:
    return f"{100 * share:.4g}%"


def _stretched(width: int, height: int, *children: str, **attributes: object) -> Markup:
    return tag("svg", *children, viewBox=f"0 0 {width} {height}", preserveAspectRatio="none", **attributes)


@dataclass(frozen=True)
class Axis:
    """An axis from `low` to `high`, with the text of each tick by its value."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def of_shares(cls, title: str = "", shown: Sequence[float] = (0, 1)) -> Self:
        """Make an axis from one round percentage to another, with room for all that is `shown`."""
        least, most = (round(100 * share, 6) for share in (min(shown), max(shown)))
        step = next(step for step in (1, 2, 5, 10, 25) if most - least <= 5 * step)
        low = min(math.floor(least / step) * step, 100 - step)
        high = max(math.ceil(most / step) * step, low + step)
        return cls(title, low / 100, high / 100, {n / 100: f"{n}%" for n in range(low, high + 1, step)})

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Plot:
    """Draws marks at values on its two axes. A `kind` is a class of the style sheet."""

    across: Axis
    up: Axis

    def _x(self, value: float) -> str:
        return _at(self.across.share(value))

    def _y(self, value: float) -> str:
        return _at(1 - self.up.share(value))

    def line(self, points: Sequence[Point], kind: str, name: str) -> Markup:
        if len(points) == 1:
            return self.dot(points[0], kind)
        path = " ".join(f"{self._x(x)[:-1]},{self._y(y)[:-1]}" for x, y in points)
        return _stretched(100, 100, tag("polyline", tag("title", name), points=path, class_=kind))

    def box(self, left: float, right: float, bottom: float, top: float, kind: str) -> Markup:
        width = _at(self.across.share(right) - self.across.share(left))
        height = _at(self.up.share(top) - self.up.share(bottom))
        return tag("rect", x=self._x(left), y=self._y(top), width=width, height=height, class_=kind)

    def dot(self, point: Point, kind: str) -> Markup:
        return tag("circle", cx=self._x(point[0]), cy=self._y(point[1]), r=5, class_=kind)

    def upright(self, x: float, kind: str) -> Markup:
        return tag("line", x1=self._x(x), x2=self._x(x), y1=0, y2="100%", class_=kind)

    def label(self, point: Point, text: str) -> Markup:
        """Write text above the point, reaching towards the middle so that it stays on the plot."""
        share = self.across.share(point[0])
        anchor = "start" if share < 1 / 3 else "end" if share > 2 / 3 else "middle"
        place = {"x": self._x(point[0]), "y": self._y(point[1])}
        return tag("text", text, **place, dy=-10, text_anchor=anchor, class_="label")

    def draw(self, description: str, marks: Iterable[Markup]) -> Markup:
        frame = [tag("text", self.up.title, x=-40, y=-26), *_ticks_across(self.across, "100%")]
        frame.append(tag("text", self.across.title, x="50%", y="100%", dy=36, text_anchor="middle"))
        for value, text in self.up.ticks.items():
            y = self._y(value)
            frame.append(tag("line", x2="100%", y1=y, y2=y, class_="grid"))
            frame.append(tag("text", text, x=-6, y=y, dy=4, text_anchor="end"))
        return tag("div", tag("svg", *frame, *marks, role="img", aria_label=description), class_="plot")


def _ticks_across(axis: Axis, y: str) -> list[Markup]:
    return [
        tag("text", text, x=_at(axis.share(value)), y=y, dy=17, text_anchor="middle")
        for value, text in axis.ticks.items()
    ]


@dataclass(frozen=True)
class Estimate:
    """A share of one, with its interval. Either may be missing."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    kind: str = "estimate"


def intervals(
    estimates: Iterable[Estimate], guides: Mapping[str, float | None], axis: Axis | None = None
) -> Markup:
    """Draw a row for each estimate, crossed by a line for each kind of guide that has a value."""
    plot = Plot(axis or Axis.of_shares(), Axis.of_shares())
    form = ".1%" if plot.across.ticks[plot.across.high].endswith("%") else ".2f"
    behind = [plot.upright(tick, "grid") for tick in plot.across.ticks]
    behind += [plot.upright(value, kind) for kind, value in guides.items() if value is not None]
    rows = []
    for estimate in estimates:
        marks, words = [], []
        if estimate.value is not None:
            marks.append(plot.dot((estimate.value, 0.5), estimate.kind))
            words.append(f"{estimate.value:{form}}")
        if estimate.low is not None and estimate.high is not None:
            marks.insert(0, plot.box(estimate.low, estimate.high, 0.42, 0.58, estimate.kind))
            words.append(f"interval {estimate.low:{form}} to {estimate.high:{form}}")
        drawn = tag("svg", *behind, *marks, role="img", aria_label=", ".join(words))
        rows += [tag("span", estimate.name), drawn]
    scale = tag("svg", *_ticks_across(plot.across, "0"), aria_hidden="true")
    return tag("div", *rows, tag("span"), scale, class_="intervals")


def strip(length: float, spans: Mapping[str, Sequence[tuple[float, float]]], description: str) -> Markup:
    """Draw spans along a line, by kind. However short, each shows, and however many, the size is bounded."""
    boxes = []
    for kind, own in spans.items():
        covered = np.zeros(_STRIP_COLUMNS, bool)
        for start, end in own:
            first, last = (round(time / length * _STRIP_COLUMNS) for time in (start, end))
            covered[min(first, _STRIP_COLUMNS - 1) : max(last, first + 1)] = True
        edges = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
        if outline := "".join(f"M{left} 0H{right}V4H{left}z" for left, right in edges.tolist()):
            boxes.append(tag("path", d=outline, class_=kind))
    return _stretched(_STRIP_COLUMNS, 4, *boxes, class_="strip", role="img", aria_label=description)


def time_ticks(seconds: float) -> list[float]:
    """Choose round times from 0 up to `seconds`, at most six of them."""
    step = next((step for step in _TIME_STEPS if seconds <= 5 * step), math.ceil(seconds / 18_000) * 3600)
    return [count * step for count in range(int(seconds / step) + 1)]


def legend(**shapes: Mapping[str, str]) -> Markup:
    """Draw a legend from the names of the kinds of each shape: line, rect or circle."""
    sizes: dict[str, dict[str, object]] = {
        "line": {"x2": "100%", "y1": "50%", "y2": "50%"},
        "rect": {"width": "100%", "height": "100%"},
        "circle": {"cx": "50%", "cy": "50%", "r": 5},
    }
    keys = (
        tag("span", tag("svg", tag(shape, **sizes[shape], class_=kind), aria_hidden="true"), name)
        for shape, names in shapes.items()
        for kind, name in names.items()
    )
    return tag("div", *keys, class_="legend")
