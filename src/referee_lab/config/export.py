"""The config's `export` section."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field

from referee_lab.config.audit import AuditName
from referee_lab.config.section import Answers, Location, Names, Section


class Export(Section):
    """Says which episodes are kept, and where their copy goes."""

    path: Location = Path("exported")
    passing: Answers | None = None
    min_share: float = Field(1.0, gt=0, le=1)
    reviewed: Location | None = None
    audit: AuditName | None = None
    trim: bool = False
    split: float | None = Field(None, gt=0)
    drop: Names = Field(default_factory=list)


def is_dropped(name: str, patterns: Sequence[str]) -> bool:
    """Tell whether `export.drop` leaves out a column, a camera or a file."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
