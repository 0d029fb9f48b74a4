"""Export the episodes that passed."""

from typing import TYPE_CHECKING

from referee_lab.pipeline.exporting import export_passed
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    export_passed(job)
