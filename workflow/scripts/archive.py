"""Write the archive."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.pipeline.job import log, running
from referee_lab.provenance.archive import write_archive
from referee_lab.provenance.verify import verify

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    outcome = verify(job.results.root)
    if not outcome.ok:
        raise UserError(outcome.describe(job.results.root))
    archive = (job.study.archives or job.paths.archives) / f"{outcome.content_id}.zip"
    write_archive(job.results.root, archive)
    log.info("Wrote %s.", archive)
