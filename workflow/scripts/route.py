"""Decide each unlabelled clip."""

from typing import TYPE_CHECKING

from referee_lab.pipeline.deciding import decide
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    decide(job)
