"""Writes an audit's report.html, one page that needs no server."""

import math
from dataclasses import dataclass
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.keep_list import KeepList
from referee_lab.audit.method.good_hours import GroupHours
from referee_lab.audit.results.findings import findings_of, is_blind, next_step
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.results.warnings import FEW
from referee_lab.audit.results.wording import rounded_up
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import FORMAT
from referee_lab.audit.verify import seal_audit
from referee_lab.footage.keeping import OVERRIDES
from referee_lab.report.audit.doubt import doubt_plot
from referee_lab.report.audit.episodes import episode_section
from referee_lab.report.audit.evidence import Evidence
from referee_lab.report.audit.history import write_history
from referee_lab.report.audit.hours import hours_plot
from referee_lab.report.rendering import MAX_ROWS, TEMPLATES
from referee_lab.storage.files import write_text

_PLOTTED_GROUPS = 30
_MOST_LISTED = 2000


@dataclass(frozen=True)
class TrainingList:
    """What to train on: over all the nights, and after the overrides."""

    episodes: list[int | str]
    notes: list[str]
    differs: bool
    """Whether it is more than this audit's own list. Its first note then has its count."""
    command: str | None
    overrides: dict[int | str, tuple[bool, str]]
    """For each overridden episode, whether it is kept, and why."""
    left_to_earlier: int
    """The episodes that `only_new` left out."""

    @classmethod
    def of(cls, audit_input: AuditInput, audit: LoadedAudit) -> "TrainingList":
        listed = KeepList.for_input(audit_input)
        outcomes = listed.listing.outcomes
        return cls(
            episodes=listed.listing.keep().episodes if outcomes else audit.passing_episodes,
            notes=list(listed.notes()),
            differs=listed.differs,
            command=listed.training_command(audit.certificate.subject.revision, is_handed_on=True),
            overrides={o.episode: (o.is_whole, o.reason) for o in outcomes if o.is_overridden},
            left_to_earlier=max(0, len(outcomes) - len(audit.episode_records)),
        )


def publish_audit(session: AuditSession) -> Certificate:
    """Write the audit's files, its report and its seal, and then the history."""
    certificate = session.write()
    if certificate.format == FORMAT:  # A finished audit of an earlier one keeps its page and its seal.
        write_report(session)
        seal_audit(session.folder.root)
    write_history(session.folder.root.parent)
    return certificate


def write_report(session: AuditSession) -> None:
    """Render the report from the files that the session has just written."""
    audit, audit_input = LoadedAudit(session.folder), session.audit_input
    certificate, footage = audit.certificate, None
    training = None if certificate.status == "waiting" else TrainingList.of(audit_input, audit)
    if not is_blind(certificate):
        with Evidence(
            session.clip_of, audit_input.dataset, audit_input.cache, session.folder.root
        ) as evidence:
            footage = episode_section(audit, evidence, training.overrides if training else {})
    groups = sorted(certificate.groups[1:], key=_most_that_is_good)[:MAX_ROWS]
    page = TEMPLATES.get_template("audit/page.html").render(
        certificate=certificate,
        findings=findings_of(audit),
        # The page is handed on, so it names no folder above the audits.
        next_step=next_step(
            certificate, Path(audit_input.audits.name, certificate.name), audit_input.label_command
        ),
        training=training,
        most_listed=_MOST_LISTED,
        overrides_file=audit_input.overrides
        if audit_input.overrides and not audit_input.overrides.is_absolute()
        else OVERRIDES,
        at_most=rounded_up,
        few_drawn=FEW,
        learning=any(check.attempt > len(certificate.attempts) for check in certificate.checks),
        doubt={state.check.name: doubt_plot(state) for state in session.states()},
        groups=groups,
        hours_plot=hours_plot(
            (row.group, row) for row in [*certificate.groups[:1], *groups[:_PLOTTED_GROUPS]]
        ),
        footage=footage,
    )
    write_text(session.folder.report, page)


def _most_that_is_good(row: GroupHours) -> float:
    """Rank a group by its interval's high end, so that it comes first only where the draw shows it bad."""
    return row.good_hours_high / row.hours if row.hours else -math.inf
