"""Seal the results."""

from typing import TYPE_CHECKING

from referee_lab.pipeline.job import log, running
from referee_lab.pipeline.sealing import seal_results

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    content_id = seal_results(job)
    log.info("Sealed study %s. Open %s.", content_id, job.results / "report.html")
