"""Score unlabelled clips."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.job import running
from referee_lab.pipeline.routing import score_unlabelled

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    score_unlabelled(job, list(map(Path, snakemake.input.parts)))
