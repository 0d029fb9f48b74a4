"""audits/index.html: the audits of one folder, day after day."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.store.certificate import CheckResult, Cost, read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.errors import UserError
from referee_lab.report.audit.hours import hours_plot, is_blind
from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.svg import Estimate, intervals
from referee_lab.storage.files import write_text

log = logging.getLogger(__name__)
MAX_GROUPS = 50
_PLOTTED = 31
_MARK = Markup('<meta name="generator" content="referee-lab audit history">')


@dataclass(frozen=True)
class Day:
    """What the history needs of a certificate, which is too large to keep one of for every day."""

    folder: str
    date: str | None
    status: str
    budgeted: bool
    checks: list[CheckResult]
    cost: Cost
    groups: dict[str, GroupHours]
    """Empty while the judge may not see them."""

    @classmethod
    def read(cls, folder: AuditFolder) -> "Day":
        found = read_certificate(folder)
        groups = {} if is_blind(found) else {row.group: row for row in found.groups}
        budgeted = found.subject.settings.budget is not None
        return cls(folder.root.name, found.date, found.status, budgeted, found.checks, found.cost, groups)


def _is_ours(page: Path) -> bool:
    if page.is_symlink() or not page.is_file():
        return False
    with page.open("rb") as file:
        return _MARK.encode() in file.read(1024)


def _audits(parent: Path) -> Iterator[AuditFolder]:
    return (AuditFolder(path.parent) for path in sorted(parent.glob("*/audit.json")))


def write_history(parent: Path) -> None:
    page = parent / "index.html"
    if (page.exists() or page.is_symlink()) and not _is_ours(page):
        log.warning("%s is not ours, so it was left alone. Move it to get the history of the audits.", page)
        return
    days, unreadable = [], []
    for folder in _audits(parent):
        try:
            days.append(Day.read(folder))
        except (UserError, OSError):
            unreadable.append(folder.root.name)
    days.sort(key=lambda day: (day.date is None, day.date, day.folder), reverse=True)
    sizes = Counter[str]()
    for day in days:
        sizes.update({name: row.clips for name, row in day.groups.items() if name != "all"})
    recent = days[:_PLOTTED]
    shares = (Estimate(day.folder, min(1, day.cost.judge_share), None, None) for day in recent)
    text = TEMPLATES.get_template("history.html").render(
        mark=_MARK,
        days=days,
        unreadable=unreadable,
        plotted=len(recent),
        hours_plot=hours_plot((day.folder, day.groups["all"]) for day in recent if day.groups),
        share_plot=intervals(shares, {}),
        groups=sorted(name for name, _ in sizes.most_common(MAX_GROUPS)),
        group_count=len(sizes),
    )
    write_text(page, text)
