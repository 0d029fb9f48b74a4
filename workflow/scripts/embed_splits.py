"""Put one batch of both splits' image features into the cache, in one precision."""

from typing import TYPE_CHECKING

from referee_lab.models.features import encode_batch
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import clips_in, unrecorded

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "learn") as job:
    probe, folders = job.params.embedding.probe, [clips_in(table) for table in job.input.clips]
    number, batches = parse_batch(job.wildcards.batch)
    encode_batch(
        probe, job.cache, "grid", folders, number, batches, job.output.precision, gpu=bool(job.resources.gpu)
    )
