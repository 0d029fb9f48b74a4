"""List the episodes, read the label file, and download what is wanted whole."""

from typing import TYPE_CHECKING

from referee_lab.footage.clips.extract import fetch
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fetch(job.params.footage.footage, job.output.episodes.parent)
