"""List the chosen clips in order, with their keyframes."""

from typing import TYPE_CHECKING

from referee_lab.family.sampling import draw_sample
from referee_lab.messages import events
from referee_lab.messages.plurals import counted
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    count = 0
    for its in job.params.sets:
        folder = job.paths.clips(its.name).parent
        batches = [batch for batch in job.input.batches if batch.parent.name == its.name]
        dev = job.paths.clips(its.dev).parent if its.dev else None
        count += len(draw_sample(its.footage, folder, batches, dev, its.keeps_dev))
        job.also_wrote.append(folder / "packs")
    camera = f" of {its.footage.camera}" if its.footage.camera else ""
    events.summary(counted(count, "clip") + camera)
