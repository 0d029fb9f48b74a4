"""Gives each clip its value for a measured check. A value under the threshold is a defect."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from referee_lab.config import Dataset
from referee_lab.config.checks import MEASUREMENTS
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality import pictures
from referee_lab.footage.quality.faults import Fault, Inspection
from referee_lab.footage.quality.grey import grey_picture
from referee_lab.footage.quality.signals import Values
from referee_lab.footage.video.decoder import Decoder
from referee_lab.messages.progress import progress

_DECIMALS = 5


def measure(
    names: Sequence[str],
    clips: ClipFolder,
    dataset: Dataset,
    cache: Path,
    inspection: Inspection | None = None,
) -> dict[str, Values]:
    """Measure the named checks, with one pass over the keyframes. Each has a value for every clip.

    The folder holds one camera's clips, episode by episode and in the order in which they play. A check on
    whole episodes has the value 0 in the clips where the inspection found its fault, and 1 elsewhere.
    """
    reads = {name: MEASUREMENTS[name].reads if name in MEASUREMENTS else "episodes" for name in names}
    with _Footage(dataset, cache) as footage:
        values = _of_pictures([name for name in names if reads[name] == "pictures"], clips, footage)
        for name in (name for name in names if reads[name] == "motion"):
            from referee_lab.footage.quality import motion  # It loads pyarrow.

            values[name] = getattr(motion, name)(clips, footage.catalogue)
    values |= _of_faults(
        [name for name in names if reads[name] == "episodes"], clips, inspection or Inspection()
    )
    return {name: values[name].round(_DECIMALS) for name in names}


class _Footage(ExitStack):
    """Opens the source and its decoder only if a check needs more than the keyframes."""

    def __init__(self, dataset: Dataset, cache: Path) -> None:
        super().__init__()
        self._dataset, self._cache = dataset, cache
        self._episodes: dict[str, dict[int | str, Episode]] = {}

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.open(open_source(self._dataset, self._cache))

    @cached_property
    def _decoder(self) -> Decoder:
        return self.enter_context(Decoder(self.catalogue.source, "pyav", self._dataset.decode_timeout))

    def decode(self, clip: Clip, indices: Sequence[int], max_side: int) -> list[Image.Image]:
        if clip.camera not in self._episodes:
            views = self.catalogue.episodes(clip.camera)
            self._episodes[clip.camera] = {view.episode: view for view in views}
        frames = self._decoder.frames(self._episodes[clip.camera][clip.episode], indices, max_side)
        return [Image.fromarray(frame).convert("L") for frame in frames]


def _of_pictures(names: Sequence[str], clips: ClipFolder, footage: _Footage) -> dict[str, Values]:
    found: dict[str, list[Any]] = {name: [] for name in names}
    shot = None
    with progress("measuring", len(clips)) as bar:
        for clip in clips if names else ():
            before = shot.pictures[-1] if shot and shot.clip.episode == clip.episode else None
            shot = pictures.Shot(clip, [*map(grey_picture, clips.frames(clip))], before, footage.decode)
            for name, own in found.items():
                own.append(getattr(pictures, name)(shot))
            bar.update()
    return {name: pictures.AMONG_ALL_CLIPS.get(name, np.array)(own) for name, own in found.items()}


def _of_faults(names: Sequence[str], clips: ClipFolder, inspection: Inspection) -> dict[str, Values]:
    values, faults = {name: np.ones(len(clips)) for name in names}, inspection.by_episode()
    for place, clip in enumerate(clips if names and faults else ()):
        for fault in faults.get(clip.episode, ()):
            if fault.check in values and not fault.mend and _touches(fault, clip):
                values[fault.check][place] = 0
    return values


def _touches(fault: Fault, clip: Clip) -> bool:
    if fault.start is None or fault.end is None:
        return True
    # A clip's times are rounded to the millisecond.
    return round(fault.start, 3) < clip.end - clip.lead_in and round(fault.end, 3) > clip.start - clip.lead_in
