"""The settings of an audit's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.audit.checks import require_checks_apply
from referee_lab.audit.settings import audit_clips, audit_root, audit_settings
from referee_lab.config import Audit, Check, Clips, Dataset, FromFile, Probe, Study
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.models.backends import Backend, Resources
from referee_lab.pipeline.params import Files, RuleSettings, Upcoming
from referee_lab.pipeline.preflight import check_models
from referee_lab.pipeline.settings.asking import Asking, asking_rule
from referee_lab.pipeline.settings.audit_footage import (
    audit_inspecting,
    audited_footage,
    measured_footage,
    overrides_file,
    tonight,
)
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.pipeline.settings.footage import footage_settings
from referee_lab.pipeline.settings.queries import backend_of, question_query
from referee_lab.questions.collect import Tolerance
from referee_lab.questions.queries import Query
from referee_lab.storage.files import require_writable

if TYPE_CHECKING:
    from referee_lab.audit.inputs import AuditInput
    from referee_lab.audit.nights import Tonight
    from referee_lab.audit.store.records import Annotator

_WORK_ON_ARRAYS = Resources(threads=1, gpu=0, mem_mb=2000)


def check_query(check: Check, backend: Backend, footage: str = "") -> Query:
    """Return what a model is asked for one of the audit's questions."""
    return question_query(check, check.name, backend, footage)


@dataclass(frozen=True)
class AuditTerms:
    """Holds all that the config says of an audit, for the rules that read or run it."""

    audit: Audit
    audits: Path
    dataset: Dataset
    min_share: float
    encoder: Probe | None
    footage: Mapping[str, str]
    """The name of each question's clips."""
    measured: Sequence[str]
    """The same for each measured check."""
    cut: Clips
    trim: bool
    split: float | None
    overrides: Path
    label_command: str
    tonight: "Tonight | None"
    cache: Path = field(compare=False)

    @property
    def _users_files(self) -> list[Path]:
        return [
            named.file
            for named in (self.audit.judge, self.audit.group_by)
            if isinstance(named, FromFile | LabelFile)
        ]

    def files(self) -> list[Path]:
        earlier = (self.audits / name / "audit.json" for name in self.audit.after)
        return [*self._users_files, self.overrides, *earlier]

    def check_ready(self, upcoming: Upcoming) -> None:
        """Refuse a file that is not there, and a check that the footage does not allow."""
        require_writable(self.audits)
        require_checks_apply(self.audit, self.dataset, self.cache)
        if missing := [path for path in self._users_files if not path.is_file()]:
            raise UserError(
                f"{missing[0]}: there is no such file. Check the path, which starts at {Path.cwd()}. "
                "A judge's file may begin as the one line episode,start,end,answer: "
                "the audit then lists what it wants."
            )

    def input(
        self,
        inspection: Path,
        clips: Sequence[Path],
        readings: Path | None = None,
        features: Sequence[Path] = (),
        measures: Sequence[Path] = (),
    ) -> "AuditInput":
        """Return the audit's input from a rule's files: tables of clips, and what models made of them."""
        from referee_lab.audit.inputs import AuditInput, CheckInput, MeasureInput
        from referee_lab.models.encoder import encoder_identity

        folders = {table.parent.name: table.parent for table in clips}
        features_by_footage = {file.parent.name: file for file in features}
        values = {file.parent.name: file for file in measures}
        checks = {
            check: CheckInput(
                clips=folders[name],
                readings=readings,
                features=features_by_footage.get(name),
            )
            for check, name in self.footage.items()
            if clips
        }
        return AuditInput(
            settings=self.audit,
            audits=self.audits,
            dataset=self.dataset,
            cache=self.cache,
            checks=checks,
            measures=[
                MeasureInput(clips=folders[name], values=values.get(name)) for name in self.measured if clips
            ],
            cut=self.cut,
            trim=self.trim,
            split=self.split,
            inspection=inspection,
            overrides=self.overrides,
            label_command=self.label_command,
            encoder=encoder_identity(self.encoder, self.cache) if self.encoder and clips else None,
            min_share=self.min_share,
        )


def audit_terms(study: Study) -> AuditTerms:
    audit = audit_settings(study)
    return AuditTerms(
        audit=audit,
        audits=study.audits_folder,
        dataset=study.dataset,
        min_share=study.export.min_share,
        encoder=study.probe if audit.learn else None,
        footage=audited_footage(study),
        measured=measured_footage(study),
        cut=audit_clips(study),
        trim=study.export.trim,
        split=study.export.split,
        overrides=overrides_file(study),
        label_command=study.command("label"),
        tonight=tonight(study),
        cache=study.cache,
    )


def measured_checks(study: Study, footage: str) -> list[str]:
    """Name what is measured of these clips.

    A threshold is no part of that, so a new one measures nothing again.
    """
    pairs = zip(audit_settings(study).measures, measured_footage(study), strict=True)
    return sorted({check.name for check, name in pairs if name == footage})


@dataclass(frozen=True)
class AuditModels:
    """The models that one of the audit's jobs deals with, by their part in it."""

    backends: Mapping[str, Backend]
    costs: Sequence[float | None]
    asked_by_the_job: Sequence[Backend]
    clips: Clips = field(compare=False)

    def files(self) -> list[Path]:
        return [file for backend in self.asked_by_the_job for file in backend.named_files()]

    def check_ready(self, upcoming: Upcoming) -> None:
        check_models(self.asked_by_the_job, self.clips, upcoming.runs_here)

    def resources(self, gpus: int) -> Resources:
        needs = [_WORK_ON_ARRAYS, *(backend.resources(gpus) for backend in self.asked_by_the_job)]
        return Resources(*map(max, zip(*needs, strict=True)))


def annotator(backend: Backend) -> "Annotator":
    """Describe a model as an audit stores it."""
    from referee_lab.audit.store.records import Annotator

    return Annotator(name=backend.name, identity=backend.key(), cost=backend.model.cost)


def audit_models(study: Study) -> AuditModels:
    """Return the audit's models, under the names that its input gives them."""
    names = {
        "referee": study.audit_referee.model if study.audit_referee else None,
        "judge_model": audit_settings(study).judge_model,
        "escalate_to": study.escalate_to if audit_settings(study).questions else None,
    }
    backends = {part: backend_of(study, name) for part, name in names.items() if name}
    asked = [backend for part, backend in backends.items() if part != "referee"]
    return AuditModels(
        backends, [backend.model.cost for backend in backends.values()], asked, audit_clips(study)
    )


def possible_referees(study: Study) -> AuditModels:
    """Return the models that `referees` compares: all but the judge."""
    if not audit_settings(study).questions:
        raise UserError("`referees` compares models on an audit's questions, and this audit asks none.")
    backends = {
        name: backend_of(study, name) for name in study.models if name != audit_settings(study).judge_model
    }
    if not backends:
        raise UserError("`referees` compares the entries under `models`, but for the judge. Add some.")
    asked = list(backends.values())
    return AuditModels(backends, [backend.model.cost for backend in asked], asked, audit_clips(study))


def audit_asking(study: Study) -> Asking:
    """Return what the audit's referee is asked, if it has one."""
    checks, referee, footage = audit_settings(study).questions, study.audit_referee, audited_footage(study)
    if not referee:
        return Asking([], Tolerance("none"), audit_clips(study))
    asked = [check_query(check, backend_of(study, referee.model), footage[check.name]) for check in checks]
    return Asking(asked, Tolerance("all", referee.max_lost), audit_clips(study))


def audit_features(study: Study, footage: str = "") -> Embedding | None:
    """Return how the audit's clips are embedded, or None if it learns no referee."""
    audit = audit_settings(study)
    after = tuple(study.audits_folder / name for name in audit.after)
    return Embedding(study.probe, "grid", study.cache, after=after) if audit.learn else None


RULES = {
    "inspect": RuleSettings(["inspect_episodes.py"], {"inspecting": audit_inspecting}),
    # It reruns only with the rules that spend.
    "audit_input": RuleSettings(
        ["audit_input.py"],
        {"referee": audit_asking, "encoder": lambda study: audit_terms(study).encoder},
        unwatched={"terms": audit_terms},
    ),
    "audit_referee": asking_rule(audit_asking, "audit_referee.py"),
    "audit_features": RuleSettings(["audit_features.py"], {"embedding": audit_features}),
    "audit_measure": RuleSettings(
        ["audit_measure.py"],
        {"checks": measured_checks, "dataset": lambda study, _: study.dataset, "footage": footage_settings},
    ),
    "audit": RuleSettings(["audit.py"], {"terms": audit_terms, "models": audit_models}),
    "referees": RuleSettings(
        ["referees.py"],
        {
            "terms": audit_terms,
            "models": possible_referees,
            "answers": lambda study: Files([audit_root(study) / "judged.jsonl"]),
        },
    ),
}
