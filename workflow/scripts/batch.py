"""Run one batch of a stage."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.job import run_batch
from referee_lab.pipeline.script import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as plan:
    run_batch(plan, snakemake.wildcards.stage, Path(snakemake.output[0]))
