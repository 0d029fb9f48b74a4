"""Good hours, as an audit's report and the history both show them."""

from collections.abc import Iterable

from markupsafe import Markup

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.store.certificate import Certificate
from referee_lab.report.svg import Estimate, intervals


def is_blind(certificate: Certificate) -> bool:
    """Whether a page must keep the referee's answers from people who have yet to give theirs.

    That takes in good hours: where a group passes or fails whole, they give away each of its answers.
    """
    return certificate.status == "waiting" and not certificate.subject.settings.judge_model


def hours_plot(rows: Iterable[tuple[str, GroupHours]]) -> Markup:
    estimates = (
        Estimate(
            name, *(good / row.hours for good in (row.good_hours, row.good_hours_low, row.good_hours_high))
        )
        for name, row in rows
        if row.good_hours is not None
    )
    return intervals(estimates, {})
