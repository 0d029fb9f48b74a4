"""The settings of the rule that says which episodes pass, by `route`'s decisions or by an audit's."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import Export, Study, local_folder
from referee_lab.config.audit import passing_answers
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.family.pairs import routed_pair
from referee_lab.footage.export.folder import check_destination
from referee_lab.pipeline.params import Files, RuleSettings, Upcoming
from referee_lab.pipeline.settings.footage import FootageSettings, exported_footage, footage_settings, samples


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
    return ByRoute(
        passing_answers(routed_pair(study).question, export.passing), export.min_share, export.reviewed
    )


def _exported(study: Study) -> FootageSettings:
    return footage_settings(study, exported_footage(study))


@dataclass(frozen=True)
class _Destination:
    export: Export
    source: Path

    def check_ready(self, upcoming: Upcoming) -> None:
        check_destination(self.export.path, self.source)


def _destination(study: Study) -> _Destination:
    return _Destination(study.export, local_folder(_exported(study).footage.dataset.source) or study.cache)


class _NeedsLerobot:
    def check_ready(self, upcoming: Upcoming) -> None:
        if importlib.util.find_spec("lerobot") is None:
            raise MissingExtraError("check_frames", "lerobot (on Python 3.12 or later)", "lerobot")


RULES = {
    "verdicts": RuleSettings(["verdicts.py"], {"decider": verdict_rule}),
    "export": RuleSettings(
        ["export.py"],
        {
            "footage": _exported,
            "content": lambda study: Files(_exported(study).whole_dataset()),
            "export": lambda study: study.export,
            "audits": lambda study: study.audits_folder,
        },
        unwatched={"destination": _destination},
    ),
    "check_frames": RuleSettings(
        ["check_frames.py"],
        {"footage": lambda study: samples(study)[0]},
        unwatched={"lerobot": lambda study: _NeedsLerobot()},
    ),
}
