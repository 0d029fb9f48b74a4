"""The hours that the judge would pass, overall and by group, each with an interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc

from referee_lab.audit.method.attempt import UNASKED, Attempt, Bounds
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.method.survey import HoursInterval, Survey


@dataclass(frozen=True)
class Evidence:
    """One check: its attempt, the verdicts, and the standing that they gave.

    For a check of whole episodes, `items` gives each clip's position among that check's items.
    """

    attempt: Attempt
    verdicts: NDArray[np.intp]
    standing: Bounds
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
    everything = np.arange(len(hours))
    names, numbers = np.unique(np.asarray([] if groups is None else groups, object), return_inverse=True)
    members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))

    # Checks with one queue are one survey. Checks of whole episodes have another queue than those of clips.
    kinds: dict[bytes, list[Evidence]] = {}
    for check in sorted(checks, key=lambda check: check.items is not None):
        kinds.setdefault(check.attempt.queue.tobytes() + _items(check).tobytes(), []).append(check)
    surveys = [
        (Survey([(check.attempt, check.verdicts, check.standing) for check in kind]), _items(kind[0]))
        for kind in kinds.values()
    ]
    drawn = surveys[0][0].drawn[surveys[0][1]]
    level = (1 - confidence) / max(1, len(names) * len(checks))

    def row(name: str, clips: Positions, bears_errors: bool) -> GroupHours:
        good = _passing_all(surveys, clips, hours[clips], 1 - confidence)
        return GroupHours(
            name, len(clips), float(hours[clips].sum()), *good, int(drawn[clips].sum()), bears_errors
        )

    return [row("all", everything, False)] + [
        row(str(name), clips, any(_bears_errors(check, clips, level) for check in checks))
        for name, clips in zip(names, members, strict=False)
    ]


def _items(check: Evidence) -> Positions:
    return np.arange(len(check.verdicts)) if check.items is None else check.items


def _passing_all(
    surveys: Sequence[tuple[Survey, Positions]], clips: Positions, hours: NDArray[np.float64], risk: float
) -> HoursInterval:
    """The first survey, on what the others believe good, widened by all that those might have wrong."""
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
    """Whether the group's draw among clips like its accepted ones holds too many errors to be chance."""
    items = clips if check.items is None else np.unique(check.items[clips])
    accepted, strata = check.standing.accepted[items], check.standing.strata[items]
    if not accepted.any():
        return False
    decided = accepted | (check.verdicts[items] != UNASKED)
    bearable = check.attempt.promises.max_error * decided.sum() / accepted.sum()
    draw = items[check.standing.drawn[items] & (strata == strata[accepted].max())]
    errors = int((check.verdicts[draw] != check.attempt.answers[draw]).sum())
    return bool(errors and bearable < 1 and bdtrc(errors - 1, len(draw), bearable) <= level)
