"""Plots good hours, for an audit's report and for the history."""

from collections.abc import Iterable

from markupsafe import Markup

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.report.svg import Estimate, intervals


def hours_plot(rows: Iterable[tuple[str, GroupHours]]) -> Markup:
    """Plot the share of each row's footage that is good, with its interval."""
    estimates = (
        Estimate(
            name,
            None if row.good_hours is None else row.good_hours / row.hours,
            row.good_hours_low / row.hours,
            row.good_hours_high / row.hours,
        )
        for name, row in rows
        if row.hours
    )
    return intervals(estimates, {})
