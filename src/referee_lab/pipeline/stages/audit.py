"""The stages that score an audit's clips and have its judge answer."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.config import Audit, Check, Clips, Study
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.models.cost import CostLimitError
from referee_lab.pipeline.stage import STAGES, Job, Start, stage
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.asking import Asking, asking_stage, check_model, client_for, largest_needs
from referee_lab.pipeline.stages.audit_input import InputSettings, audit_input, input_settings
from referee_lab.pipeline.stages.features import audit_features
from referee_lab.pipeline.stages.pool import POOL, audit_of, cut_for, require_files
from referee_lab.questions.ask import Round
from referee_lab.questions.prompts import question_prompt
from referee_lab.questions.queries import Query
from referee_lab.questions.reading import Reading
from referee_lab.questions.runs import read_runs
from referee_lab.storage.checksums import SUMS
from referee_lab.storage.files import digest, require_writable
from referee_lab.storage.paths import Results

if TYPE_CHECKING:
    from referee_lab.audit.inputs import Annotator, AuditInput
    from referee_lab.audit.session import AuditSession
    from referee_lab.audit.store.certificate import Certificate
    from referee_lab.audit.store.folder import AuditFolder

log = logging.getLogger(__name__)
STORED_INPUT = "input.json"
"""In the audit stage's working folder, from which the labelling app opens the audit."""


@dataclass(frozen=True)
class PoolAsking(Asking):
    cuts: Mapping[str, str]
    """For each pass's task, which is its check's name, the stage that cut its clips."""


def pass_for(check: Check, backend: Backend) -> Query:
    prompt = question_prompt(check, whole_episode=check.per == "episode")
    return Query(check.name, backend, prompt, tuple(check.answers), names_the_task=check.needs_task)


def referee_settings(study: Study) -> PoolAsking:
    checks, referee = audit_of(study).questions, study.audit_referee
    passes = [pass_for(check, pick.backend_of(study, referee.model)) for check in checks] if referee else []
    cuts = {check.name: cut_for(check).name for check in checks}
    return PoolAsking(passes, referee.max_lost if referee else None, study.audit_clips, None, cuts)


def rounds_of_the_pool(job: Job, settings: PoolAsking) -> list[Round]:
    return [
        Round([one], ClipFolder(job.folder_of(STAGES[settings.cuts[one.task]]))) for one in settings.passes
    ]


def _keep_readings(job: Job, settings: PoolAsking) -> None:
    from referee_lab.audit.readings import Readings

    for one in settings.passes:
        runs = read_runs(Results(job.folder).runs(one.task, one.model))
        readings = Readings.of((Reading(run.answer, run.probabilities) for run in runs), one.answers)
        readings.save(job.folder / f"{one.task}.npz")


audit_referee = asking_stage(
    "audit_referee",
    referee_settings,
    POOL,
    rounds_of_the_pool,
    then=_keep_readings,
    waits_for=[audit_input],
    in_results=False,
)


@dataclass(frozen=True)
class AuditSettings:
    given: InputSettings
    referee: Backend | None
    judge: Backend | None
    escalate_to: Backend | None
    costs: Sequence[float | None]
    clips: Clips = field(compare=False)

    @property
    def audit(self) -> Audit:
        return self.given.terms.audit

    @property
    def asked_here(self) -> list[Backend]:
        return [backend for backend in (self.judge, self.escalate_to) if backend]


def audit_settings(study: Study) -> AuditSettings:
    given = input_settings(study)
    cheap = study.audit_referee.model if study.audit_referee else None
    names = [cheap, given.terms.audit.judge_model, study.escalate_to]
    referee, judge, strong = (pick.backend_of(study, name) if name else None for name in names)
    costs = [study.models[name].cost for name in names if name]
    return AuditSettings(given, referee, judge, strong, costs, study.audit_clips)


def party(backend: Backend) -> "Annotator":
    from referee_lab.audit.inputs import Annotator

    return Annotator(name=backend.name, identity=digest(backend.identity()), cost=backend.model.cost)


def _whole_input(job: Job, settings: AuditSettings) -> "AuditInput":
    given, checks = settings.given.input(job), {}
    for check in settings.audit.questions:
        files = {}
        if job.follows(audit_referee):
            files["readings"] = job.folder_of(audit_referee) / f"{check.name}.npz"
        if job.follows(audit_features):
            files["features"] = job.folder_of(audit_features) / f"{cut_for(check).name}.npy"
        checks[check.name] = given.checks[check.name].model_copy(update=files)
    models = {"referee": settings.referee, "judge_model": settings.judge, "escalate_to": settings.escalate_to}
    parties = {role: party(backend) for role, backend in models.items() if backend}
    return given.model_copy(update={"checks": checks, **parties})


def _watched(settings: AuditSettings) -> list[Path]:
    return [
        *settings.given.terms.watched(),
        *(f for backend in settings.asked_here for f in backend.named_files()),
    ]


def _check(settings: AuditSettings, start: Start) -> None:
    require_files(settings.given.terms, start)
    require_writable(settings.given.terms.audits)
    for backend in settings.asked_here:
        check_model(backend, settings.clips, start)


@stage(
    audit_settings,
    after=[*POOL, audit_referee, audit_features],
    watches=_watched,
    check=_check,
    needs=lambda settings, gpus: largest_needs(settings.asked_here, gpus),
)
def audit(job: Job, settings: AuditSettings) -> None:
    from referee_lab.audit.judges.run import run_audit
    from referee_lab.audit.session import AuditSession

    given = _whole_input(job, settings)
    given.save(job.folder / STORED_INPUT)
    with AuditSession(given) as opened, ExitStack() as clients:
        judge, strong = (
            clients.enter_context(client_for(job, backend, settings.clips)) if backend else None
            for backend in (settings.judge, settings.escalate_to)
        )
        try:
            certificate = run_audit(opened, judge, strong)
        except CostLimitError:
            _publish(opened)
            raise
        _publish(opened)
        unanswered = sum(len(wanted.positions) for wanted in opened.wanted()) if judge else 0
        job.retry = certificate.status == "waiting" or next(opened.open_clips(), None) is not None
        job.elsewhere += [
            path for path in [*opened.folder.ours(), opened.folder.root / SUMS] if path.exists()
        ]
    for client, backend in ((judge, settings.judge), (strong, settings.escalate_to)):
        if client and backend and client.unavailable:
            raise UserError(f"{backend.name} cannot run: {client.unavailable} Every answer so far is kept.")
    if unanswered > certificate.cost.judge_answers:
        raise UserError("most calls to the judge failed, so the audit waits. The same command asks again.")
    _tell(certificate, settings.audit, opened.folder)


def _publish(opened: "AuditSession") -> None:
    from referee_lab.audit.verify import seal_audit
    from referee_lab.report.audit.page import write_audit_pages

    write_audit_pages(opened)
    seal_audit(opened.folder.root)


def _tell(certificate: "Certificate", audit: Audit, folder: "AuditFolder") -> None:
    for caution in certificate.warnings:
        log.warning("%s", caution.text)
    cost = certificate.cost
    events.summary(f"{certificate.status}, after {cost.judge_answers:,} answers")
    decided = sum(check.clips - check.open for check in certificate.checks)
    counted = "clips" if len(certificate.checks) == 1 else "checks of a clip"
    answered = (
        f"{decided:,} of {cost.all_answers:,} {counted} are decided, for {cost.judge_answers:,} answers of "
        f"the judge: {cost.judge_share:.1%} of what judging all takes."
    )
    footage = " ".join(
        filter(None, [f"The audit of {certificate.subject.footage}.", certificate.subject.attribution])
    )
    events.finding(f"{footage}\n{answered}\n{certificate.statement}\nThe audit's report is {folder.report}.")
    if certificate.status == "done":
        events.next_step(f"`referee-lab verify {folder.root}` checks the certificate anywhere.")
    elif audit.judge_file:
        events.next_step(
            f"add answers for the clips in {folder.wanted} to {audit.judge_file}, and run this again."
        )
    else:
        events.next_step(
            "run this again." if audit.judge_model else "`referee-lab label` opens the labelling app."
        )
