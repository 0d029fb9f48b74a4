"""Reduce the image features of an audit's clips to their principal components."""

from typing import TYPE_CHECKING

from referee_lab.audit.learning.pca import write_pool_components
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    probe, clips = job.params.embedding.probe, clips_in(job.input.clips)
    write_pool_components(job.output.components, probe, job.cache, clips, job.input.batches)
