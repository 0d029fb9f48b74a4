"""Verify the results, and pack those that are current."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.errors import UserError
from referee_lab.pipeline.job import running
from referee_lab.pipeline.records import Records
from referee_lab.pipeline.sealing import lineage
from referee_lab.provenance.archive import archive_results
from referee_lab.provenance.verify import verify
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    if not (verification := verify(job.results.root)).ok:
        raise UserError(verification.describe(job.results.root))
    if "report" not in job.params.current:
        raise UserError(
            f"the study in {job.results.root} is outdated. Run `referee-lab run`, then archive it."
        )
    made_by = lineage(Records(job.paths, job.cache), job.params.current)
    archive = archive_results(job.params.study, made_by, job.paths.work / "archive")
    write_text(job.output.where, f"{archive}\n")
    job.also_wrote.append(archive)
    events.finding(f"The archive is {archive}.")
    events.next_step(f"`referee-lab verify {archive}` checks it anywhere.")
