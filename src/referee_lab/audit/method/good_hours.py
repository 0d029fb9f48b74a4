"""The hours that the judge would pass, overall and by group, each with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc

from referee_lab.audit.method.attempt import UNASKED, Attempt, Bounds
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.method.survey import HoursInterval, Survey

# As shares of a group's hours: what only the referee speaks for, and the width of the interval.
MOST_UNREACHED, WIDEST_INTERVAL = 0.1, 1 / 3


@dataclass(frozen=True)
class Evidence:
    """One check: its attempt, the judgements, and the standing that they gave.

    For a check of whole episodes, `items` gives each clip's position among that check's items.
    """

    attempt: Attempt
    judgements: NDArray[np.intp]
    standing: Bounds
    items: NDArray[np.intp] | None = None


@dataclass(frozen=True)
class GroupHours:
    """A group's hours, and the estimate of those that are good: a row of groups.csv."""

    group: str
    clips: int
    hours: float
    good_hours: float | None  # None where the draw supports no single figure.
    good_hours_low: float
    good_hours_high: float
    drawn: int  # The group's clips in the random draw. With few, the interval is wide.
    bears_errors: bool  # Its final answers are shown to be wrong more often than `max_error`.


def supported_good_hours(
    seconds: ArrayLike, groups: Sequence[str] | None, checks: Sequence[Evidence], confidence: float
) -> list[GroupHours]:
    """Return the rows of `good_hours`, without each estimate that the draw does not support."""
    rows = []
    for row, unreached in _estimates(seconds, groups, checks, confidence):
        width = row.good_hours_high - row.good_hours_low
        supported = unreached <= MOST_UNREACHED * row.hours and width <= WIDEST_INTERVAL * row.hours
        rows.append(row if supported else replace(row, good_hours=None))
    return rows


def good_hours(
    seconds: ArrayLike, groups: Sequence[str] | None, checks: Sequence[Evidence], confidence: float
) -> list[GroupHours]:
    """Estimate the hours that pass every check: a row for `all`, then one for each group, by name.

    `seconds` and `groups` have an entry per clip. `confidence` is the audit's own, not a check's share.
    """
    return [row for row, _ in _estimates(seconds, groups, checks, confidence)]


def _estimates(
    seconds: ArrayLike, groups: Sequence[str] | None, checks: Sequence[Evidence], confidence: float
) -> list[tuple[GroupHours, float]]:
    """Return each row, with its hours that no draw could have held."""
    hours = np.asarray(seconds, float) / 3600
    everything = np.arange(len(hours))
    names, numbers = np.unique(np.asarray([] if groups is None else groups, object), return_inverse=True)
    members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))

    # Checks with one queue are one survey. Checks of whole episodes have another queue than those of clips.
    kinds: dict[bytes, list[Evidence]] = {}
    for check in sorted(checks, key=lambda check: check.items is not None):
        kinds.setdefault(check.attempt.queue.tobytes() + _items(check).tobytes(), []).append(check)
    surveys = [
        (Survey([(check.attempt, check.judgements, check.standing) for check in kind]), _items(kind[0]))
        for kind in kinds.values()
    ]
    drawn = surveys[0][0].drawn[surveys[0][1]]
    unreached = np.logical_or.reduce([survey.unreached[items] for survey, items in surveys])
    level = (1 - confidence) / max(1, len(names) * len(checks))

    def row(name: str, clips: Positions, bears_errors: bool) -> tuple[GroupHours, float]:
        good = _passing_all(surveys, clips, hours[clips], 1 - confidence)
        total, in_draw = float(hours[clips].sum()), int(drawn[clips].sum())
        estimate = GroupHours(name, len(clips), total, *good, in_draw, bears_errors)
        return estimate, float(hours[clips] @ unreached[clips])

    return [row("all", everything, False)] + [
        row(str(name), clips, any(_bears_errors(check, clips, level) for check in checks))
        for name, clips in zip(names, members, strict=False)
    ]


def _items(check: Evidence) -> Positions:
    return np.arange(len(check.judgements)) if check.items is None else check.items


def _passing_all(
    surveys: Sequence[tuple[Survey, Positions]], clips: Positions, hours: NDArray[np.float64], risk: float
) -> HoursInterval:
    """Estimate by the first survey on what the others believe good, widened by what those may have wrong."""
    risk /= len(surveys)
    (first, items), *others = [(survey, items[clips]) for survey, items in surveys]
    believed: Flags = np.ones(len(clips), bool)
    for survey, their_items in others:
        believed &= survey.believed[their_items]
    estimate, low, high = first.passing(items, hours * believed, risk)
    possible, likely = hours * first.possible[items], hours * first.believed[items]
    for survey, their_items in others:
        trusted = survey.believed[their_items]
        low -= (possible * trusted).sum() - survey.passing(their_items, possible * trusted, risk).low
        high += survey.passing(their_items, possible * ~trusted, risk).high
        estimate += survey.passing(their_items, likely, risk).estimate - (likely * trusted).sum()
    low, high = max(0, low), min(high, possible.sum())
    return HoursInterval(float(np.clip(estimate, low, high)), float(low), float(high))


def _bears_errors(check: Evidence, clips: Positions, level: float) -> bool:
    """Tell by a binomial test whether the group's draw shows more errors than its accepted clips allow."""
    items = clips if check.items is None else np.unique(check.items[clips])
    accepted, strata = check.standing.accepted[items], check.standing.strata[items]
    if not accepted.any():
        return False
    decided = accepted | (check.judgements[items] != UNASKED)
    bearable = check.attempt.promises.max_error * decided.sum() / accepted.sum()
    draw = items[check.standing.drawn[items] & (strata == strata[accepted].max())]
    errors = int((check.judgements[draw] != check.attempt.answers[draw]).sum())
    return bool(errors and bearable < 1 and bdtrc(errors - 1, len(draw), bearable) <= level)
