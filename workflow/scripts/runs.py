"""Score a stage's replies."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.asking import gather_runs
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gather_runs(job, list(map(Path, snakemake.input.parts)))
