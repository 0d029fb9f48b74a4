"""Compare keyframes with lerobot's."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.footage.clips import ClipFolder
from referee_lab.footage.export import open_with_lerobot, require_lerobot, whole_dataset
from referee_lab.footage.lerobot_check import mismatches
from referee_lab.footage.sources import open_source
from referee_lab.pipeline.job import log, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    require_lerobot("check_frames")
    root = whole_dataset(open_source(job.study.dataset, job.study.cache), job.study.cache)
    folder = ClipFolder(job.paths.stage("keyframes"))
    if wrong := list(mismatches(open_with_lerobot(root), folder, job.study.clips.max_side)):
        raise UserError(
            f"{len(wrong)} keyframes differ from lerobot's, first {wrong[0]}. Try the other dataset.decoder."
        )
    log.info("The keyframes of all %d clips match what LeRobotDataset returns.", len(folder))
