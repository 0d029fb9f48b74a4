"""Says what an audit's report and the history both lead with: its state, and its good hours."""

from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.results.summary import state_line
from referee_lab.audit.store.certificate import Certificate
from referee_lab.plurals import counted
from referee_lab.report.svg import Estimate, intervals


@dataclass(frozen=True)
class Headline:
    is_complete: bool
    """Whether every clip has its final answer."""
    text: str


def headline(certificate: Certificate) -> Headline:
    """Say where the audit stands. It is simply "Done" only where no clip is open."""
    if certificate.status != "done" or certificate.out_of_budget:
        return Headline(False, state_line(certificate).removesuffix("."))
    if unsure := sum(check.open - check.escalated for check in certificate.checks):
        return Headline(False, f"The judge has finished, but could not tell {counted(unsure, 'time')}")
    if escalated := sum(check.escalated for check in certificate.checks):
        return Headline(False, f"Done, with {counted(escalated, 'escalated answer')} outside the promise")
    return Headline(True, "Done")


def is_blind(certificate: Certificate) -> bool:
    """Return whether a page must keep the referee's answers from people who have yet to give theirs.

    That takes in good hours: where a group passes or fails whole, they give away each of its answers.
    """
    return certificate.status == "waiting" and not certificate.subject.settings.judge_model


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
