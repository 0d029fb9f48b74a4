"""The stage that says which episodes pass, by `route`'s decisions or by an audit's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from referee_lab import events
from referee_lab.config import Study
from referee_lab.episodes_passing import FailedEpisode, judge_episodes
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.pipeline.stage import Before, Job, stage
from referee_lab.pipeline.stages.audit import audit
from referee_lab.pipeline.stages.decisions import route
from referee_lab.pipeline.stages.pool import audit_keyframes
from referee_lab.pipeline.stages.route import route_keyframes
from referee_lab.routing.decision import RouteDecision
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

PASSED = "passed.json"


class Decider(Protocol):
    def after(self) -> Before: ...
    def watched(self) -> list[Path]: ...
    def episodes(self, job: Job) -> tuple[list[str], list[FailedEpisode]]: ...


@dataclass(frozen=True)
class ByRoute:
    passing: Sequence[str]
    min_share: float
    reviewed: Path | None

    def after(self) -> Before:
        return [route_keyframes, route]

    def watched(self) -> list[Path]:
        return [self.reviewed] if self.reviewed else []

    def episodes(self, job: Job) -> tuple[list[str], list[FailedEpisode]]:
        if self.reviewed and not self.reviewed.exists():
            raise UserError(
                f"export.reviewed: there is no {self.reviewed}. Save review.html's download there."
            )
        left_out = ClipFolder(job.folder_of(route_keyframes)).summary.left_out
        decisions = read_records(job.results / "decisions.csv", RouteDecision)
        return judge_episodes(decisions, left_out, self.passing, self.min_share)


@dataclass(frozen=True)
class ByAudit:
    folder: Path
    is_in_the_config: bool
    min_share: float

    def after(self) -> Before:
        return [audit_keyframes, audit] if self.is_in_the_config else [audit_keyframes]

    def watched(self) -> list[Path]:
        return [self.folder / name for name in ("audit.json", "episodes.csv", "judged.jsonl")]

    def episodes(self, job: Job) -> tuple[list[str], list[FailedEpisode]]:
        from referee_lab.audit.results.export_check import require_current
        from referee_lab.audit.results.load import load_audit
        from referee_lab.audit.verify import verify_audit

        if not (verification := verify_audit(self.folder)).ok:
            raise UserError(verification.describe(self.folder))
        loaded = load_audit(self.folder)
        require_current(loaded, list(ClipFolder(job.folder_of(audit_keyframes))), self.min_share)
        failed = [one for one in loaded.episode_records if not one.passed]
        return list(map(str, loaded.passing_episodes)), [
            FailedEpisode(str(one.episode), one.clips, one.passing, one.open, one.reason) for one in failed
        ]


def _decider(study: Study) -> Decider:
    rule = study.export
    if rule.audit:
        is_in_the_config = study.audit is not None and study.audit.name == rule.audit
        return ByAudit(study.audits_folder / rule.audit, is_in_the_config, rule.min_share)
    if study.audit and not study.asks_route_call:
        raise UserError(f"to follow the audit, add export: {{audit: {study.audit.name}}} to the config.")
    passing = rule.passing or study.question.answers[:1]
    return ByRoute(passing, rule.min_share, rule.reviewed)


@stage(
    _decider,
    after=lambda decider: decider.after(),
    writes=["failed_episodes.csv"],
    watches=lambda decider: decider.watched(),
)
def verdicts(job: Job, decider: Decider) -> None:
    passed, failed = decider.episodes(job)
    write_records(job.out / "failed_episodes.csv", FailedEpisode, failed)
    write_json(job.folder / PASSED, passed)
    listed = job.results / "failed_episodes.csv"
    events.finding(f"{len(passed):,} episodes pass. The {len(failed):,} that fail are listed in {listed}.")
