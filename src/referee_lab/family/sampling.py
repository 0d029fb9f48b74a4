"""Draws one set of clips into its folder. A training split is kept clear of the scored clips' footage."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from referee_lab.family.splits import OutsideDev, SplitFootage, require_two_classes, without_devs_footage
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.extract import Footage, gather_clips
from referee_lab.footage.datasets.episodes import read_episodes

log = logging.getLogger(__name__)


def draw_sample(
    footage: Footage, folder: Path, batches: Sequence[Path], dev: Path | None = None, keeps_dev: bool = False
) -> ClipFolder:
    """Write the clips into the folder in which `fetch` listed their episodes.

    Args:
        batches: What the jobs that cut them beforehand left.
        dev: For a training split, the folder of the scored clips.
        keeps_dev: Whether that split is drawn from the episodes that those leave.
    """
    if dev and keeps_dev:
        used = frozenset(clip.episode for clip in ClipFolder(dev))
        footage = replace(footage, selection=OutsideDev(footage.selection, used))
    gather_clips(footage, folder, batches, folder)
    clips = ClipFolder(folder)
    if dev:
        drawn = len(clips)
        clips.write_table(without_devs_footage(_split_footage(folder), _split_footage(dev)))
        require_two_classes(clips)
        if copies := drawn - len(clips):
            log.warning("Training clips left out, as footage that dev holds: %d.", copies)
    return clips


def _split_footage(folder: Path) -> SplitFootage:
    clips = ClipFolder(folder)
    episodes = read_episodes(folder / "episodes.jsonl")
    return SplitFootage(clips, episodes, clips.summary.dataset, clips.summary.revision)
