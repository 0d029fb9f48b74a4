"""Compare the study's keyframes with lerobot's."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.export.lerobot_check import mismatches, open_with_lerobot, whole_dataset
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    footage, clips = job.params.footage.footage, clips_in(job.input.clips)
    root = whole_dataset(open_source(footage.dataset, job.cache), job.cache)
    if wrong := list(mismatches(open_with_lerobot(root), clips, footage.clips.max_side)):
        raise UserError(
            f"{len(wrong)} keyframes differ from lerobot's, first {wrong[0]}. Try the other dataset.decoder."
        )
    events.finding(f"The keyframes of all {len(clips):,} clips match what LeRobotDataset returns.")
