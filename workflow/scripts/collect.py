"""Collect the batches' replies into runs/ and asked/."""

from typing import TYPE_CHECKING

from referee_lab.pipeline.job import running
from referee_lab.questions.collect import collect_replies

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    asking = job.params.asking
    job.retry = collect_replies(
        asking.all_queries(), job.input.batches, job.staged, job.name, asking.tolerance
    )
