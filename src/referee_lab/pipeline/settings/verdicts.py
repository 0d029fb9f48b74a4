"""The settings of the rule that says which episodes pass, by `route`'s decisions or by an audit's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import Study
from referee_lab.config.audit import passing_answers
from referee_lab.errors import UserError


@dataclass(frozen=True)
class ByRoute:
    passing: Sequence[str]
    min_share: float
    reviewed: Path | None

    def files(self) -> list[Path]:
        return [self.reviewed] if self.reviewed else []


@dataclass(frozen=True)
class ByAudit:
    folder: Path
    min_share: float
    trim: bool

    def files(self) -> list[Path]:
        return [self.folder / name for name in ("audit.json", "episodes.csv", "judged.jsonl")]


def verdict_rule(study: Study) -> ByRoute | ByAudit:
    """Return the rule by which episodes pass: an audit's verdicts, or `route`'s decisions."""
    export = study.export
    if export.audit:
        return ByAudit(study.audits_folder / export.audit, export.min_share, export.trim)
    if export.trim:
        raise UserError("export.trim cuts off what an audit failed. Name one, as in export: {audit: main}.")
    if study.audit and not study.asks_route_call:
        raise UserError(f"to follow the audit, add export: {{audit: {study.audit.name}}} to the config.")
    return ByRoute(passing_answers(study.question, export.passing), export.min_share, export.reviewed)
