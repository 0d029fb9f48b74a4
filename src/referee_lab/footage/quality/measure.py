"""Gives each clip its value for a measured check. A value under the threshold is a defect."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from referee_lab.config import Dataset
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality.applicable import IDLE, PICTURE_CHECKS, require_measurable
from referee_lab.footage.quality.pictures import WHITE, fine_detail, grey_picture, highlight, least_change
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.timeline import spread
from referee_lab.progress import progress

Values = NDArray[np.float64]
_FRAMES_COMPARED = 4
# Next to motion, an encoder changes a frozen frame by up to one grey level, and a sync frame by several.
_REFINING = 1 / WHITE
_MOVING, _PLAINLY_MOVING = 3 / WHITE, 15 / WHITE
_NOT_FROZEN = 1.0
_DECIMALS = 5


def measure(names: Sequence[str], clips: ClipFolder, dataset: Dataset, cache: Path) -> dict[str, Values]:
    """Measure the named checks, with one pass over the keyframes. Each has a value for every clip.

    The folder holds one camera's clips, episode by episode and in the order in which they play.
    """
    values: dict[str, Values] = {}
    with _Footage(dataset, cache) as footage:
        if set(names) & set(PICTURE_CHECKS):
            values |= _measure_pictures(names, clips, footage)
        if IDLE in names:
            from referee_lab.footage.quality.motion import movement  # It loads pyarrow.

            require_measurable(IDLE, footage.catalogue)
            values[IDLE] = movement(clips, footage.catalogue)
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

    def change(self, clip: Clip, indices: Sequence[int], max_side: int) -> float:
        """Decode those frames of a clip, and return their least change."""
        if clip.camera not in self._episodes:
            self._episodes[clip.camera] = {
                each.episode: each for each in self.catalogue.episodes(clip.camera)
            }
        frames = self._decoder.frames(self._episodes[clip.camera][clip.episode], indices, max_side)
        return least_change([Image.fromarray(frame).convert("L") for frame in frames], _times(clip, indices))


def _measure_pictures(names: Sequence[str], clips: ClipFolder, footage: _Footage) -> dict[str, Values]:
    found: dict[str, list[float]] = {name: [] for name in names if name in PICTURE_CHECKS}
    sizes: dict[tuple[int, int], list[int]] = defaultdict(list)
    episodes: list[int | str] = []
    last_picture = None
    with progress("measuring", len(clips)) as bar:
        for place, clip in enumerate(clips):
            pictures = [grey_picture(jpeg) for jpeg in clips.frames(clip)]
            sizes[pictures[0].size].append(place)
            if "dark" in found:
                found["dark"].append(min(map(highlight, pictures)))
            if "blurred" in found:
                found["blurred"].append(max(map(fine_detail, pictures)))
            if "frozen" in found:
                earlier = last_picture if episodes[-1:] == [clip.episode] else None
                found["frozen"].append(_change(clip, pictures, earlier, footage))
            episodes.append(clip.episode)
            last_picture = pictures[-1]
            bar.update()
    values = {name: np.array(own, dtype=float) for name, own in found.items()}
    if "frozen" in values:
        values["frozen"] = _less_refining(values["frozen"], episodes)
    if "blurred" in values:
        # A folder of videos does not say which camera took each, but another size is another camera.
        for places in sizes.values():
            values["blurred"][places] /= np.median(values["blurred"][places]) or 1
    return values


def _less_refining(changes: Values, episodes: Sequence[int | str]) -> Values:
    """Take the encoder's own changes off each clip that follows or precedes one with motion."""
    moves = changes >= _MOVING
    same_episode = np.array([earlier == later for earlier, later in pairwise(episodes)], dtype=bool)
    beside_motion = np.append(False, moves[:-1] & same_episode) | np.append(moves[1:] & same_episode, False)
    return np.where(beside_motion, np.maximum(0, changes - _REFINING), changes)


def _times(clip: Clip, indices: Sequence[int]) -> list[float]:
    step = (clip.end - clip.start) / (clip.last_frame + 1 - clip.first_frame)
    return [index * step for index in indices]


def _change(
    clip: Clip, keyframes: list[Image.Image], earlier: Image.Image | None, footage: _Footage
) -> float:
    """Return the clip's least change, and decode more frames of it where its keyframes are too few."""
    span = range(clip.first_frame, clip.last_frame + 1)
    if len(span) == 1:
        return least_change([earlier, *keyframes], [0, clip.end - clip.start]) if earlier else _NOT_FROZEN
    if len(keyframes) >= min(_FRAMES_COMPARED, len(span)):
        return least_change(keyframes, _times(clip, clip.frame_indices))
    side, first = max(keyframes[0].size), min(clip.frame_indices[0], span[-2])
    try:
        # The frame after a sync frame costs little, and mostly settles it.
        if (change := footage.change(clip, [first, first + 1], side)) >= _PLAINLY_MOVING:
            return change
        return footage.change(clip, spread(span, _FRAMES_COMPARED), side)
    except UnusableEpisodeError:
        return 0.0  # A player holds the last sound frame where the next ones are damaged.
