"""Cut one batch of clips into the cache."""

from typing import TYPE_CHECKING

from referee_lab.footage.clips.extract import cut_batch
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import unrecorded

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "keyframes") as job:
    number, batches = parse_batch(job.wildcards.batch)
    cut_batch(job.params.footage.footage, job.input.episodes.parent, number, batches, job.output.losses)
