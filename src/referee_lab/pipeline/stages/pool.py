"""The stages that cut an audit's footage, and the terms that its later stages share."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.audit.settings import audit_settings
from referee_lab.config import Audit, Check, Dataset, FromFile, Study
from referee_lab.errors import UserError
from referee_lab.footage.clips.selections import EveryClip, Selection, WholeEpisodes
from referee_lab.pipeline.stage import Before, Job, Stage, Start
from referee_lab.pipeline.stages.footage import FootageSettings, footage_settings, footage_stages

if TYPE_CHECKING:
    from referee_lab.audit.inputs import AuditInput


def audit_of(study: Study) -> Audit:
    if study.audit is None:
        raise UserError("there is no audit in the config. Add audit: {judge: people, max_error: 0.05}.")
    return audit_settings(study)


def _pool(study: Study, selection: Selection, per: str) -> FootageSettings:
    """An export of an earlier audit needs the clips too, to show that the footage is still the same."""
    exported = per == "clip" and study.export.audit is not None
    wanted = exported or any(check.per == per for check in audit_of(study).questions)
    return replace(footage_settings(study, study.dataset, study.audit_clips, selection), wanted=wanted)


audit_fetch, audit_keyframes = footage_stages(
    "audit_fetch", "audit_keyframes", lambda study: _pool(study, EveryClip(), "clip")
)
audit_episode_fetch, audit_episodes = footage_stages(
    "audit_episode_fetch", "audit_episodes", lambda study: _pool(study, WholeEpisodes(), "episode")
)
POOL: Before = [audit_keyframes, audit_episodes]


def cut_for(check: Check) -> Stage[FootageSettings]:
    return audit_episodes if check.per == "episode" else audit_keyframes


@dataclass(frozen=True)
class AuditTerms:
    audit: Audit
    audits: Path
    dataset: Dataset
    min_share: float
    cache: Path = field(compare=False)

    @property
    def folder(self) -> Path:
        return self.audits / self.audit.name

    @property
    def users_files(self) -> list[Path]:
        return [one.file for one in (self.audit.judge, self.audit.group_by) if isinstance(one, FromFile)]

    def watched(self) -> list[Path]:
        earlier = [self.audits / name / "audit.json" for name in self.audit.after]
        return [*self.users_files, *earlier]

    def input(self, job: Job) -> "AuditInput":
        """With the clips, and nothing yet that a model gives."""
        from referee_lab.audit.inputs import AuditInput, CheckInput

        return AuditInput(
            settings=self.audit,
            audits=self.audits,
            dataset=self.dataset,
            cache=self.cache,
            checks={one.name: CheckInput(clips=job.folder_of(cut_for(one))) for one in self.audit.questions},
            min_share=self.min_share,
        )


def terms_of(study: Study) -> AuditTerms:
    return AuditTerms(
        audit_of(study), study.audits_folder, study.dataset, study.export.min_share, study.cache
    )


def require_files(terms: AuditTerms, _: Start) -> None:
    if missing := [path for path in terms.users_files if not path.is_file()]:
        raise UserError(
            f"{missing[0]}: there is no such file. Check the path, which starts at {Path.cwd()}. "
            "A judge's file may begin as the one line episode,start,end,answer: "
            "the audit then lists what it wants."
        )
