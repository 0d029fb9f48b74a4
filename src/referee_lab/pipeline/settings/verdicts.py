"""The settings of the rule that says which episodes pass, by `route`'s decisions or by an audit's."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.audit.settings import audit_settings, stored_settings
from referee_lab.config import Export, Study, local_folder
from referee_lab.config.audit import passing_answers
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.family.pairs import routed_pair
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.export.folder import check_destination
from referee_lab.messages import events
from referee_lab.pipeline.params import RuleSettings, Upcoming
from referee_lab.pipeline.settings.audit_footage import Inspecting, overrides_file
from referee_lab.pipeline.settings.footage import samples

if TYPE_CHECKING:
    from referee_lab.footage.keeping.listing import Listing


@dataclass(frozen=True)
class ByRoute:
    """Keeps the episodes that pass by `route`'s decisions, and are not broken."""

    inspecting: Inspecting
    passing: Sequence[str]
    min_share: float
    reviewed: Path | None

    def files(self) -> list[Path]:
        return [*self.inspecting.files(), *filter(None, [self.reviewed])]

    def listing(self, clips: ClipFolder, decisions: Sequence[Path]) -> "Listing":
        from referee_lab.footage.keeping.listing import list_episodes
        from referee_lab.footage.keeping.verdicts import verdicts_of_answers
        from referee_lab.routing.decision import RouteDecision
        from referee_lab.storage.records import read_records

        if self.reviewed and not self.reviewed.exists():
            raise UserError(
                f"export.reviewed: there is no {self.reviewed}. Save review.html's download there."
            )
        rows, left_out = read_records(decisions[0], RouteDecision), clips.summary.left_out
        verdicts = verdicts_of_answers(rows, left_out, self.passing, self.min_share)
        inspection = self.inspecting.run(
            {*(clip.episode for clip in clips), *(gap.episode for gap in left_out)}
        )
        return list_episodes(
            {name: verdicts.get(str(name)) for name in inspection.episodes()}, inspection.by_episode()
        )


@dataclass(frozen=True)
class ByAudit:
    """Keeps the episodes on the list over all nights, of which an audit is the last."""

    inspecting: Inspecting
    folder: Path
    export: Export
    overrides: Path

    def files(self) -> list[Path]:
        names = ("audit.json", "episodes.csv", "verdicts.json", "judged.jsonl", "nothing_new.json")
        return [*self.inspecting.files(), self.overrides, *(self.folder / name for name in names)]

    def listing(self, clips: ClipFolder | None, _: Sequence[Path]) -> "Listing":
        from referee_lab.audit import export_check
        from referee_lab.audit.keep_list import KeepList

        audit, export = export_check.exportable_audit(self.folder, self.export, clips), self.export
        inspection = self.inspecting.run(export_check.audited_episodes(audit) if audit else None)
        listing = KeepList.of(
            self.folder, self.inspecting.dataset, inspection, export.split, self.overrides
        ).listing
        export_check.require_decided(self.folder, listing, inspection)
        if audit and (unconfirmed := export_check.unconfirmed_line(audit, export.trim)):
            events.finding(unconfirmed)
        return listing


def verdict_rule(study: Study) -> ByRoute | ByAudit:
    """Return the rule by which episodes pass: an audit's verdicts, or `route`'s decisions."""
    export = study.export
    if export.audit:
        folder = study.audits_folder / export.audit
        audit = (
            audit_settings(study)
            if study.audit and study.audit.name == export.audit
            else stored_settings(folder)
        )
        inspecting = Inspecting.of(study, study.dataset, audit.measures if audit else ())
        return ByAudit(inspecting, folder, export, overrides_file(study))
    if key := "trim" if export.trim else "split" if export.split else None:
        raise UserError(
            f"export.{key} cuts out what an audit failed. Name one, as in export: {{audit: main}}."
        )
    if study.audit and not study.asks_route_call:
        raise UserError(f"to follow the audit, add export: {{audit: {study.audit.name}}} to the config.")
    passing = passing_answers(routed_pair(study).question, export.passing)
    return ByRoute(Inspecting.of(study, study.routed_dataset), passing, export.min_share, export.reviewed)


def _exported(study: Study) -> Inspecting:
    return Inspecting.of(study, study.dataset if study.export.audit else study.routed_dataset)


@dataclass(frozen=True)
class _Destination:
    export: Export
    source: Path | None

    def check_ready(self, upcoming: Upcoming) -> None:
        check_destination(self.export.path, self.source)


def _destination(study: Study) -> _Destination:
    return _Destination(study.export, local_folder(_exported(study).dataset.source))


class _NeedsLerobot:
    def check_ready(self, upcoming: Upcoming) -> None:
        if importlib.util.find_spec("lerobot") is None:
            raise MissingExtraError("check_frames", "lerobot (on Python 3.12 or later)", "lerobot")


RULES = {
    "verdicts": RuleSettings(
        ["verdicts.py"],
        {"decider": verdict_rule, "in_spans": lambda study: bool(study.export.trim or study.export.split)},
    ),
    "export": RuleSettings(
        ["export.py"],
        {"footage": _exported, "export": lambda study: study.export},
        unwatched={"destination": _destination},
    ),
    "check_frames": RuleSettings(
        ["check_frames.py"],
        {"footage": lambda study: samples(study)[0]},
        unwatched={"lerobot": lambda study: _NeedsLerobot()},
    ),
}
