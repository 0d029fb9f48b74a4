"""Take the audit as far as its judge can, and write its tables, its report and its seal."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from referee_lab.audit.console import announce
from referee_lab.audit.judges.run import require_models_answered, run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.pipeline.job import running
from referee_lab.pipeline.settings.audit import annotator
from referee_lab.report.audit.page import publish_audit

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job, ExitStack() as stack:
    models, files = job.params.models, job.input
    given = job.params.terms.input(files.clips, files.readings or None, files.features, files.measures)
    given = given.model_copy(update={part: annotator(backend) for part, backend in models.backends.items()})
    given.save(job.output.input)
    session = stack.enter_context(AuditSession(given))
    judge, escalation = (
        stack.enter_context(job.client(models.backends[part], models.clips))
        if part in models.backends
        else None
        for part in ("judge_model", "escalate_to")
    )
    certificate = run_audit(session, judge, escalation, write=publish_audit)
    require_models_answered(session, judge, escalation)
    job.retry = certificate.status == "waiting" or next(session.open_clips(), None) is not None
    job.also_wrote += session.folder.sealed_files()
    announce(given)
