"""List the training clips that share no footage with the scored ones."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.splits import SplitFootage, require_two_classes, without_devs_footage
from referee_lab.footage.datasets.episodes import read_episodes
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake


def footage(table: Path, episodes: Path) -> SplitFootage:
    clips = clips_in(table)
    return SplitFootage(clips, read_episodes(episodes), clips.summary.dataset, clips.summary.revision)


with running(snakemake) as job:
    train, dev = (
        footage(job.input.train, job.input.train_episodes),
        footage(job.input.dev, job.input.dev_episodes),
    )
    kept = clips_in(job.output.clips)
    kept.write_table(without_devs_footage(train, dev))
    require_two_classes(kept)
    if copies := len(clips_in(job.input.train)) - len(kept):
        logging.getLogger("referee_lab").warning(
            "Training clips left out, as footage that dev holds: %d.", copies
        )
    events.summary(f"{len(kept):,} clips")
