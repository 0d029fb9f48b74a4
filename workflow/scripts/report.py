"""Write the report."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.files import read_json, write_text
from referee_lab.pipeline.job import log, running
from referee_lab.pipeline.reporting import report_for

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_text(Path(snakemake.output[0]), report_for(job, read_json(job.results / "validation.json")))
    log.info("The report is %s.", snakemake.output[0])
