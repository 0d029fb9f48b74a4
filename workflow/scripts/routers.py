"""Compare the routers, and certify one."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.job import running
from referee_lab.pipeline.routing import compare_and_certify

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    compare_and_certify(job, list(map(Path, snakemake.input.parts)))
