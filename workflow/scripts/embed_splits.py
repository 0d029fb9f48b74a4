"""Put one batch of both splits' image features into the cache, in one precision."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.messages import events
from referee_lab.models.features import encode_batch
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import clips_in, unrecorded
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "learn") as job:
    probe, folders = job.params.embedding.probe, [clips_in(table) for table in job.input.clips]
    (number, batches), part = parse_batch(job.wildcards.batch), job.output.precision
    try:
        encode_batch(probe, job.cache, "grid", folders, number, batches, part, gpu=bool(job.resources.gpu))
    except UserError as error:
        events.log.warning("Nothing is learned from `train`: %s The next run tries again.", error)
        write_text(part, "")  # No precision tells `learn` that there are no features.
