"""Ask one model about one batch."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.pipeline.asking import ask_batch
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    server_log = Path(snakemake.log[0]).with_suffix(".server.log")
    ask_batch(job, snakemake.wildcards.model, Path(snakemake.output[0]), server_log)
