"""The hours that the judge would pass, overall and by group, each with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from referee_lab.audit.attempt import Attempt, Standing


@dataclass(frozen=True)
class Evidence:
    """One check: its attempt, the verdicts, and the standing that they gave.

    For a check of whole episodes, `items` gives each clip's position among that check's items.
    """

    attempt: Attempt
    verdicts: NDArray[np.intp]
    standing: Standing
    items: NDArray[np.intp] | None = None


@dataclass(frozen=True)
class GroupHours:
    group: str
    clips: int
    hours: float
    good_hours: float
    good_hours_low: float
    good_hours_high: float
    drawn: int  # The group's clips in the random draw. With few, the interval is wide.
    bears_errors: bool  # Its final answers are shown to be wrong more often than `max_error`.


def good_hours(
    seconds: ArrayLike, groups: Sequence[str] | None, checks: Sequence[Evidence], confidence: float
) -> list[GroupHours]:
    """A row for `all`, then one for each group, by name. A clip is good if it passes every check.

    `seconds` and `groups` have an entry per clip. `confidence` is the audit's own, not a check's share.
    """
    hours = np.asarray(seconds, float) / 3600
    low, believed, high, drawn = (np.ones(len(hours), bool) for _ in range(4))
    for check in checks:
        items = np.arange(len(hours)) if check.items is None else check.items
        passing = np.append(check.attempt.passing, False)
        known = check.verdicts >= 0
        passes = passing[np.where(known, check.verdicts, check.attempt.answers)]
        low &= (known & passes)[items]
        believed &= passes[items]
        high &= (~known | passes)[items]
        drawn &= check.standing.drawn[items]
    names = np.asarray([] if groups is None else groups)
    members = [("all", np.ones(len(hours), bool))] + [(str(n), names == n) for n in np.unique(names)]
    return [
        GroupHours(
            name,
            int(member.sum()),
            float(hours[member].sum()),
            float(hours[member & believed].sum()),
            float(hours[member & low].sum()),
            float(hours[member & high].sum()),
            int((member & drawn).sum()),
            False,
        )
        for name, member in members
    ]
