"""Check an audit's input against its clips, before any model or person is asked."""

from typing import TYPE_CHECKING

from referee_lab.audit.validate import check_input
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    check_input(job.params.terms.input(job.input.inspection, job.input.clips))
