"""Take the audit as far as its judge can, and write its tables, its report and its seal."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from referee_lab.audit.console import announce
from referee_lab.audit.judges.run import run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.verify import seal_audit
from referee_lab.errors import UserError
from referee_lab.models.cost import CostLimitError
from referee_lab.pipeline.job import running
from referee_lab.pipeline.settings.audit import annotator
from referee_lab.report.audit.page import write_audit_pages
from referee_lab.storage.checksums import SUMS

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job, ExitStack() as stack:
    models = job.params.models
    given = job.params.terms.input(job.input.clips, job.input.readings or None, job.input.features)
    given = given.model_copy(update={part: annotator(backend) for part, backend in models.backends.items()})
    given.save(job.output.input)
    session = stack.enter_context(AuditSession(given))
    clients = {
        part: stack.enter_context(job.client(models.backends[part], models.clips))
        for part in ("judge_model", "escalate_to")
        if part in models.backends
    }
    try:
        certificate = run_audit(session, clients.get("judge_model"), clients.get("escalate_to"))
    except CostLimitError:
        write_audit_pages(session)
        seal_audit(session.folder.root)
        raise
    write_audit_pages(session)
    seal_audit(session.folder.root)

    for part, client in clients.items():
        if client.unavailable:
            name = models.backends[part].name
            raise UserError(f"{name} cannot run: {client.unavailable} Every answer so far is kept.")
    if (
        "judge_model" in clients
        and sum(len(w.positions) for w in session.wanted()) > certificate.cost.judge_answers
    ):
        raise UserError("most calls to the judge failed, so the audit waits. The same command asks again.")
    job.retry = certificate.status == "waiting" or next(session.open_clips(), None) is not None
    job.also_wrote += [path for path in [*session.folder.ours(), session.folder.root / SUMS] if path.exists()]
    announce(certificate, given.settings, session.folder)
