"""List the episodes that fail."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.exporting import write_verdicts
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    write_verdicts(job, Path(snakemake.output[0]))
