"""Run the stage that the rule is named for. src/referee_lab/pipeline/stages/ says what each one does."""

from typing import TYPE_CHECKING

from referee_lab.pipeline.job import run_stage
from referee_lab.pipeline.script import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as plan:
    run_stage(plan, snakemake.rule)
