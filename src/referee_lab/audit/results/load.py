"""A written audit of any format, for Python and for its report."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from referee_lab.audit.results.decisions import AuditDecision, FailedSpan, stretches
from referee_lab.audit.results.episodes import VERDICTS, EpisodeResult
from referee_lab.audit.results.hours import GROUP_COLUMNS
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.errors import UserError
from referee_lab.footage.keeping.listing import Keep
from referee_lab.footage.keeping.verdicts import Verdict
from referee_lab.storage.records import as_row, read_records

if TYPE_CHECKING:
    import pandas as pd


def _frame(records: Iterable[Any], kind: type[Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(map(as_row, records), columns=[field.name for field in fields(kind)])


class LoadedAudit:
    """Reads the results of a written audit, each file when it is first needed."""

    def __init__(self, folder: AuditFolder) -> None:
        self.folder = folder
        self.certificate = read_certificate(folder)

    def decision_records(self) -> Iterator[AuditDecision]:
        return read_records(self.folder.decisions, AuditDecision)

    @cached_property
    def episode_records(self) -> list[EpisodeResult]:
        groups = self.certificate.subject.groups or {}
        return [
            replace(row, group=groups.get(str(row.episode)))
            for row in read_records(self.folder.episodes, EpisodeResult)
        ]

    @cached_property
    def passing_answers(self) -> dict[str, list[str]]:
        """By the name of each check."""
        return {check.name: check.passing or [] for check in self.certificate.subject.settings.checks}

    @cached_property
    def failures(self) -> list[FailedSpan]:
        """Which check failed in which episode, and when: the rows of stretches.csv."""
        rows = (row for row in self.decision_records() if row.final_answer is not None)
        failing = (row for row in rows if row.final_answer not in self.passing_answers[row.check])
        return stretches(failing, self.certificate.subject.groups)

    def require_verdicts(self) -> None:
        """Refuse an audit that still waits, and say for what."""
        if self.certificate.status != "waiting":
            return
        settings = self.certificate.subject.settings
        if settings.judge_file:
            step = f"Add the rows of its wanted.csv to {settings.judge_file.name}, and run the audit again"
        elif settings.judge_model:
            step = f"Run the audit again, which asks {settings.judge_model} for what is missing"
        else:
            step = "Answer the remaining clips with `referee-lab label`"
        raise UserError(
            f"{self.folder.root} still waits for its judge, so no episode has a verdict yet. {step}."
        )

    @property
    def passing_episodes(self) -> list[int | str]:
        """Those that pass whole, as `LeRobotDataset(episodes=...)` takes them. For videos, their paths."""
        self.require_verdicts()
        return [row.episode for row in self.episode_records if row.passed]

    @cached_property
    def keep(self) -> Keep:
        """The content of keep.json."""
        self.require_verdicts()
        if self.certificate.episodes is None:
            raise UserError(
                f"{self.folder.root} has audit format 1, which holds no trimmed spans. Set export.trim and "
                "run that audit again, which costs no answer."
            )
        return Keep(**self.folder.read_record(self.folder.keep))

    @property
    def knows_contents(self) -> bool:
        """Whether it has its episodes' contents and good stretches, as every format from 3 on does."""
        return bool(self.certificate.subject.inspection.contents)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """What each episode's clips come to, by its name."""
        self.require_verdicts()
        if self.knows_contents:
            try:
                found = VERDICTS.validate_json(self.folder.verdicts.read_bytes())
            except (OSError, ValueError):
                raise self.folder.damaged(self.folder.verdicts) from None
            return {str(verdict.episode): verdict for verdict in found}
        trimmed = {span.episode: span for span in self.keep.spans} if self.certificate.episodes else {}
        incomplete = {gap.episode for gap in self.certificate.subject.outside}
        return {
            str(row.episode): Verdict(
                *(row.episode, row.passed, row.reason, row.clips, row.passing, row.open),
                is_complete=row.episode not in incomplete,
                trimmed=trimmed.get(row.episode),
            )
            for row in self.episode_records
        }

    @cached_property
    def decisions(self) -> "pd.DataFrame":
        return _frame(self.decision_records(), AuditDecision).astype({"score": float})

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        return _frame(self.episode_records, EpisodeResult)

    @cached_property
    def stretches(self) -> "pd.DataFrame":
        return _frame(self.failures, FailedSpan)

    @cached_property
    def groups(self) -> "pd.DataFrame":
        rows = self.certificate.groups
        return _frame(rows, type(rows[0]))[GROUP_COLUMNS].astype({"good_hours": float})


def load_audit(path: str | Path) -> LoadedAudit:
    """Open the audit in the folder audits/NAME for reading.

    >>> audit = load_audit("audits/main")  # doctest: +SKIP
    >>> audit.certificate.statement, audit.passing_episodes  # doctest: +SKIP
    """
    return LoadedAudit(AuditFolder(Path(path).expanduser()))
