"""Plots a check's clips in order of doubt. It names no clip, so a judge may see it."""

import itertools

import numpy as np
from markupsafe import Markup

from referee_lab.audit.state import CheckState
from referee_lab.report.svg import Axis, Plot, legend

_COLUMNS = 60
_KINDS = {
    "differed": "Judged, with another answer",
    "agreed": "Judged, with the referee's answer",
    "accepted": "Accepted",
    "open": "Open",
}


def doubt_plot(state: CheckState) -> Markup:
    """Draw what became of the clips as stacked columns, from the least doubted to the most."""
    attempt, judgements, accepted = state.attempt, state.judgements, state.standing.accepted
    count, order = len(judgements), attempt.order
    kinds = np.select([state.open, accepted, judgements == attempt.answers], [3, 2, 1], 0)[order]
    cut = int(np.flatnonzero(accepted[order]).max(initial=-1)) + 1

    unit = f"{state.check.per}s"
    ticks = {float(place): f"{place:,}" for place in (0, count // 2, count)}
    across = Axis(f"{unit.capitalize()}, from least to most doubted", 0, count, ticks)
    plot = Plot(across, Axis(f"Share of the {unit}", 0, 1, {0: "0%", 0.5: "50%", 1: "100%"}))
    marks = []
    # The columns start afresh at the cut, so that none straddles it.
    for start, end in ((0, cut), (cut, count)):
        edges = np.linspace(start, end, 2 + _COLUMNS * (end - start) // count).round().astype(int)
        for left, right in itertools.pairwise(np.unique(edges).tolist()):
            tops = np.bincount(kinds[left:right], minlength=len(_KINDS)).cumsum() / (right - left)
            layers = zip(_KINDS, itertools.pairwise([0, *tops]), strict=True)
            marks += [plot.box(left, right, low, high, kind) for kind, (low, high) in layers if low < high]
    totals = np.bincount(kinds, minlength=len(_KINDS))
    names = {kind: f"{name}: {n:,}" for (kind, name), n in zip(_KINDS.items(), totals, strict=True) if n}
    description = f"{across.title}. {'. '.join(names.values())}."
    if cut:
        marks += [plot.upright(cut, "cut"), plot.label((cut, 1), f"The cut, at {cut:,}")]
        description += f" None after the first {cut:,} is accepted."
    return plot.draw(description, marks) + legend(rect=names)
