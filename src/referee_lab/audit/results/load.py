"""A written audit, for Python and for its report."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.audit.results.decisions import AuditDecision, FailedSpan, failures, read_decisions
from referee_lab.audit.results.totals import GROUP_COLUMNS, EpisodeResult, read_episode_results
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder

if TYPE_CHECKING:
    import pandas as pd


class LoadedAudit:
    def __init__(self, folder: AuditFolder) -> None:
        self.folder = folder
        self.certificate = read_certificate(folder)

    def decision_records(self) -> Iterator[AuditDecision]:
        return read_decisions(self.folder.decisions)

    @cached_property
    def episode_records(self) -> list[EpisodeResult]:
        return list(read_episode_results(self.folder.episodes))

    @cached_property
    def failures(self) -> list[FailedSpan]:
        """Which check failed in which episode, and when."""
        return failures(self.decision_records(), self.certificate.subject.settings.checks)

    @property
    def passing_episodes(self) -> list[int | str]:
        """As `LeRobotDataset(episodes=...)` takes them. For a folder of videos, their paths within it."""
        return [row.episode for row in self.episode_records if row.passed]

    @cached_property
    def decisions(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.decision_records(), columns=AuditDecision._fields).astype({"score": float})

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.episode_records, columns=EpisodeResult._fields)

    @cached_property
    def groups(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(map(asdict, self.certificate.groups), columns=GROUP_COLUMNS)


def load_audit(path: str | Path) -> LoadedAudit:
    """`path` is the folder audits/NAME."""
    return LoadedAudit(AuditFolder(Path(path).expanduser()))
