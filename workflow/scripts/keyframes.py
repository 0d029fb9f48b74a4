"""Draw the sample."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.job import running
from referee_lab.pipeline.keyframes import gather_keyframes

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gather_keyframes(job, list(map(Path, snakemake.input.parts)))
