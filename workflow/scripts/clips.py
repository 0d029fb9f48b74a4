"""Cut one batch of clips."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.job import running
from referee_lab.pipeline.keyframes import cut_batch

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    cut_batch(job, Path(snakemake.output[0]))
