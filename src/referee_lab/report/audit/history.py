"""Writes audits/index.html, which lists the audits of one folder, day after day."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.results.findings import is_blind, is_complete, state_line
from referee_lab.audit.results.wording import rounded_up
from referee_lab.audit.store.certificate import CheckResult, Cost, EpisodeCounts, read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.errors import UserError
from referee_lab.report.audit.failure_rates import Rate, rates_in
from referee_lab.report.audit.hours import hours_plot
from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.svg import Estimate, intervals
from referee_lab.storage.files import write_text

log = logging.getLogger(__name__)
MAX_GROUPS = 50
_PLOTTED = 31
_MARK = Markup('<meta name="generator" content="referee-lab audit history">')
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])(?!\d)")


@dataclass(frozen=True)
class Day:
    """What the history needs of a certificate, which is too large to keep one of for every day."""

    folder: str
    date: str
    """The date in the audit's name or in its footage's, or else the time at which it began."""
    after: Sequence[str]
    state: str
    is_complete: bool
    budgeted: bool
    checks: list[CheckResult]
    warnings: list[str]
    cost: Cost
    episodes: EpisodeCounts | None
    groups: dict[str, GroupHours]
    rates: dict[str, Rate]
    """These three are empty while the judge may not see them."""

    @classmethod
    def read(cls, folder: AuditFolder) -> "Day":
        found = read_certificate(folder)
        subject, blind = found.subject, is_blind(found)
        named = _DATE.search(f"{folder.root.name} {subject.footage}")
        times = [subject.began, found.date, *(attempt.at for attempt in found.attempts)]
        return cls(
            folder=folder.root.name,
            date="-".join(named.groups()) if named else min(filter(None, times), default=""),
            after=subject.settings.after,
            state=state_line(found).removesuffix("."),
            is_complete=is_complete(found),
            budgeted=subject.settings.budget is not None,
            checks=found.checks,
            warnings=[warning.text for warning in found.warnings],
            cost=found.cost,
            episodes=None if blind else found.episodes,
            groups={} if blind else {row.group: row for row in found.groups},
            rates={} if blind else rates_in(found),
        )


def write_history(parent: Path) -> None:
    """Write the page from the audit.json files in the folders under `parent`."""
    page = parent / "index.html"
    if (page.exists() or page.is_symlink()) and not _is_ours(page):
        log.warning("%s is not ours, so it was left alone. Move it to get the history of the audits.", page)
        return
    days, unreadable = [], []
    for path in sorted(parent.glob("*/audit.json")):
        try:
            days.append(Day.read(AuditFolder(path.parent)))
        except (UserError, OSError):
            unreadable.append(path.parent.name)
    days = _newest_first(days)
    sizes = Counter[str]()
    for day in days:
        sizes.update({name: row.clips for name, row in day.groups.items() if name != "all"})
    recent = days[:_PLOTTED]
    shares = (Estimate(day.folder, min(1, day.cost.judge_share), None, None) for day in recent if day.checks)
    text = TEMPLATES.get_template("audit/history.html").render(
        mark=_MARK,
        days=days,
        unreadable=unreadable,
        at_most=rounded_up,
        most_hours=max((row.hours for day in days for row in day.groups.values()), default=0),
        plotted=len(recent),
        hours_plot=hours_plot((day.folder, day.groups["all"]) for day in recent if day.groups),
        share_plot=intervals(shares, {}),
        groups=sorted(name for name, _ in sizes.most_common(MAX_GROUPS)),
        failing_checks=list(
            dict.fromkeys(name for day in days for name, rate in day.rates.items() if rate.high)
        ),
        group_count=len(sizes),
    )
    write_text(page, text)


def _newest_first(days: Sequence[Day]) -> list[Day]:
    """Sort by date, but never put an audit below one that it lists under `after`."""
    waiting = sorted(days, key=lambda day: (day.date, day.folder))
    names, ordered = {day.folder for day in days}, []
    while waiting:
        day = next((day for day in waiting if names.isdisjoint(day.after)), waiting[0])
        waiting.remove(day)
        names.remove(day.folder)
        ordered.append(day)
    return ordered[::-1]


def _is_ours(page: Path) -> bool:
    if page.is_symlink() or not page.is_file():
        return False
    with page.open("rb") as file:
        return _MARK.encode() in file.read(1024)
