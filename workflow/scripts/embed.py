"""Put one batch of clips' image features into the cache."""

from typing import TYPE_CHECKING

from referee_lab.models.features import encode_batch
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import clips_in, unrecorded
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "embed") as job:
    embedding, part = job.params.embedding.resolved(), job.output.precision
    number, batches = parse_batch(job.wildcards.batch)
    if embedding:
        probe, folders = embedding.probe, [clips_in(job.input.clips)]
        precision, gpu = embedding.precision(), bool(job.resources.gpu)
        encode_batch(probe, job.cache, embedding.readout, folders, number, batches, part, precision, gpu)
    else:
        write_text(part, "")
