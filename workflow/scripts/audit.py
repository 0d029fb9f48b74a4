"""Take the audit as far as its judge can, and write its tables, its report and its seal."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from referee_lab.audit.console import announce
from referee_lab.audit.formats.sealed_files import covered_files
from referee_lab.audit.keep_list import ListFiles
from referee_lab.audit.run import require_models_answered, run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.messages import events
from referee_lab.pipeline.job import running
from referee_lab.pipeline.settings.audit import annotator
from referee_lab.report.audit.page import publish_audit
from referee_lab.storage.checksums import SUMS

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job, ExitStack() as stack:
    terms, models, files = job.params.terms, job.params.models, job.input
    audit_input = terms.input(
        files.inspection, files.clips, files.readings or None, files.features, files.measures
    )
    folder = AuditFolder(audit_input.root)
    if terms.tonight and not terms.tonight.decided:
        events.log.warning(
            "audit.only_new: the audits under `after` decided none of this footage by today's checks, "
            "so all of it is audited."
        )
    if files.clips:
        audit_input = audit_input.model_copy(
            update={part: annotator(model) for part, model in models.backends.items()}
        )
        audit_input.save(job.output.input)
        session = stack.enter_context(AuditSession(audit_input))
        judge, escalation = (
            stack.enter_context(job.client(models.backends[part], models.clips))
            if part in models.backends
            else None
            for part in ("judge_model", "escalate_to")
        )
        certificate = run_audit(session, judge, escalation, write=publish_audit)
        require_models_answered(session, judge, escalation)
        job.retry = certificate.status == "waiting" or next(session.open_clips(), None) is not None
        job.also_wrote += [folder.root / SUMS, *covered_files(folder)]
    else:
        audit_input.save(job.output.input)
        terms.tonight.record(folder, audit_input.settings.after)
        job.also_wrote.append(folder.nothing_new)
    job.also_wrote.append(ListFiles(audit_input.audits).keep)
    announce(audit_input)
