"""List the chosen clips in order, with their keyframes."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.footage.clips.extract import gather_clips
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    folder = job.output.clips.parent
    gather_clips(job.params.footage.footage, job.input.episodes.parent, job.input.batches, folder)
    job.also_wrote.append(folder / "packs")
    events.summary(f"{len(clips_in(job.output.clips)):,} clips")
