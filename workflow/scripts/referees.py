"""Ask every model about the audit's judged sample, and estimate what each would cost as its referee."""

from typing import TYPE_CHECKING

from referee_lab.audit.compare_referees import RefereeEstimate, compare_referees, judged_sample
from referee_lab.audit.console import announce_referees
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.session import AuditSession
from referee_lab.pipeline.job import running
from referee_lab.pipeline.settings.audit import annotator, check_query
from referee_lab.questions.ask import QueryGroup, readings_of
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job, AuditSession(AuditInput.load(job.input.audit)) as session:
    sample, offers = judged_sample(session), []
    for backend in job.params.models.asked_by_the_job:
        with job.client(backend, job.params.models.clips) as client:
            readings = {
                name: readings_of(
                    client, QueryGroup([check_query(pool.check, backend)], pool.folder), sample[name]
                )
                for name, pool in session.pools.items()
            }
        offers.append((annotator(backend), readings))
    estimates = compare_referees(session, offers)
    write_records(job.output.referees, RefereeEstimate, estimates)
    announce_referees(estimates)
