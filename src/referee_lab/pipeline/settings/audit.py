"""The settings of an audit's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config import Audit, Check, Clips, Dataset, FromFile, Probe, Study
from referee_lab.errors import UserError
from referee_lab.models.backends import Backend, Resources
from referee_lab.pipeline.settings.footage import audit_of, audited_footage
from referee_lab.pipeline.settings.queries import backend_of
from referee_lab.questions.prompts import question_prompt
from referee_lab.questions.queries import Query

if TYPE_CHECKING:
    from referee_lab.audit.inputs import Annotator, AuditInput

_WORK_ON_ARRAYS = Resources(threads=1, gpu=0, mem_mb=2000)


def check_query(check: Check, backend: Backend) -> Query:
    prompt = question_prompt(check, whole_episode=check.per == "episode")
    return Query(check.name, backend, prompt, tuple(check.answers), names_the_task=check.needs_task)


@dataclass(frozen=True)
class AuditTerms:
    audit: Audit
    audits: Path
    dataset: Dataset
    min_share: float
    encoder: Probe | None
    footage: Mapping[str, str]
    """The name of each check's clips."""
    cache: Path = field(compare=False)

    @property
    def _users_files(self) -> list[Path]:
        return [
            named.file for named in (self.audit.judge, self.audit.group_by) if isinstance(named, FromFile)
        ]

    def files(self) -> list[Path]:
        return [*self._users_files, *(self.audits / name / "audit.json" for name in self.audit.after)]

    def require_files(self) -> None:
        if missing := [path for path in self._users_files if not path.is_file()]:
            raise UserError(
                f"{missing[0]}: there is no such file. Check the path, which starts at {Path.cwd()}. "
                "A judge's file may begin as the one line episode,start,end,answer: "
                "the audit then lists what it wants."
            )

    def input(
        self, clips: Sequence[Path], readings: Path | None = None, features: Sequence[Path] = ()
    ) -> "AuditInput":
        """Return the audit's input from a rule's files: tables of clips, and what models made of them."""
        from referee_lab.audit.inputs import AuditInput, CheckInput
        from referee_lab.models.encoder import encoder_identity

        folders = {table.parent.name: table.parent for table in clips}
        features_by_footage = {file.parent.name: file for file in features}
        checks = {
            check: CheckInput(
                clips=folders[name],
                readings=readings / f"{check}.npz" if readings else None,
                features=features_by_footage.get(name),
            )
            for check, name in self.footage.items()
        }
        return AuditInput(
            settings=self.audit,
            audits=self.audits,
            dataset=self.dataset,
            cache=self.cache,
            checks=checks,
            encoder=encoder_identity(self.encoder, self.cache) if self.encoder else None,
            min_share=self.min_share,
        )


def audit_terms(study: Study) -> AuditTerms:
    audit = audit_of(study)
    encoder, footage = study.probe if audit.learn else None, audited_footage(study)
    return AuditTerms(
        audit, study.audits_folder, study.dataset, study.export.min_share, encoder, footage, study.cache
    )


@dataclass(frozen=True)
class AuditModels:
    """The models that one of the audit's jobs deals with, by their part in it."""

    backends: Mapping[str, Backend]
    costs: Sequence[float | None]
    asked_by_the_job: Sequence[Backend]
    clips: Clips = field(compare=False)

    def files(self) -> list[Path]:
        return [file for backend in self.asked_by_the_job for file in backend.named_files()]

    def resources(self, gpus: int) -> Resources:
        needs = [_WORK_ON_ARRAYS, *(backend.resources(gpus) for backend in self.asked_by_the_job)]
        return Resources(*map(max, zip(*needs, strict=True)))


def annotator(backend: Backend) -> "Annotator":
    from referee_lab.audit.inputs import Annotator

    return Annotator(name=backend.name, identity=backend.key(), cost=backend.model.cost)


def audit_models(study: Study) -> AuditModels:
    """Return the audit's models, under the names that its input gives them."""
    names = {
        "referee": study.audit_referee.model if study.audit_referee else None,
        "judge_model": audit_of(study).judge_model,
        "escalate_to": study.escalate_to,
    }
    backends = {part: backend_of(study, name) for part, name in names.items() if name}
    asked = [backend for part, backend in backends.items() if part != "referee"]
    return AuditModels(
        backends, [backend.model.cost for backend in backends.values()], asked, study.audit_clips
    )


def possible_referees(study: Study) -> AuditModels:
    backends = {name: backend_of(study, name) for name in study.models if name != audit_of(study).judge_model}
    if not backends:
        raise UserError("`referees` compares the entries under `models`, but for the judge. Add some.")
    asked = list(backends.values())
    return AuditModels(backends, [backend.model.cost for backend in asked], asked, study.audit_clips)
