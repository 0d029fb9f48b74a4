"""The checks on pictures. Each function has its check's name, and gives the value of one clip."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality.grey import WHITE, changes, contrast, fine_detail, highlight
from referee_lab.footage.quality.signals import Values
from referee_lab.footage.video.timeline import spread

_FRAMES_COMPARED = 4
# Next to motion, an encoder changes a frozen frame by up to one grey level, and a sync frame by several.
_REFINING = 1 / WHITE
_MOVING, _PLAINLY_MOVING = 3 / WHITE, 15 / WHITE
_NOT_FROZEN = 1.0
# A sharp camera's median is above this, so footage that is blurred throughout does not set its own measure.
_LEAST_USUAL_DETAIL = 0.5


@dataclass(frozen=True)
class Shot:
    """Holds a clip's keyframes in grey, and the means to see more of its video."""

    clip: Clip
    pictures: Sequence[Image.Image]
    before: Image.Image | None
    """The last keyframe of the episode's previous clip."""
    decode: Callable[[Clip, Sequence[int], int], list[Image.Image]]
    """Gives these frames of a clip's episode, with no side over the size."""


def dark(shot: Shot) -> float:
    """Return the highlight of the darkest keyframe."""
    return min(map(highlight, shot.pictures))


def blank(shot: Shot) -> float:
    """Return the contrast of the flattest keyframe."""
    return min(map(contrast, shot.pictures))


def blurred(shot: Shot) -> tuple[float, tuple[int, int]]:
    """Return the fine detail of the sharpest keyframe, and the frames' size."""
    return max(map(fine_detail, shot.pictures)), shot.pictures[0].size


def _over_the_cameras_median(found: Sequence[tuple[float, tuple[int, int]]]) -> Values:
    # A folder of videos does not say which camera took each, but another size is another camera.
    by_size = defaultdict(list)
    for detail, size in found:
        by_size[size].append(detail)
    usual = {size: max(median(details), _LEAST_USUAL_DETAIL) for size, details in by_size.items()}
    return np.array([detail / usual[size] for detail, size in found])


def frozen(shot: Shot) -> tuple[float, float, int | str]:
    """Return the least and the median change between a clip's frames, and its episode."""
    found = _changes(shot)
    return min(found), median(found), shot.clip.episode


def _less_refining(found: Sequence[tuple[float, float, int | str]]) -> Values:
    """Take the encoder's own changes off each still clip that follows or precedes one with motion."""
    least, usual = np.array([clip[:2] for clip in found]).T
    moves = least >= _MOVING
    same_episode = np.array([earlier[2] == later[2] for earlier, later in pairwise(found)], dtype=bool)
    beside_motion = np.append(False, moves[:-1] & same_episode) | np.append(moves[1:] & same_episode, False)
    return np.asarray(np.maximum(0, least - _REFINING * (beside_motion & (usual < _PLAINLY_MOVING))))


def _changes(shot: Shot) -> list[float]:
    """Compare a clip's keyframes, and decode more of its frames where those are too few."""
    clip, keyframes = shot.clip, shot.pictures
    span = range(clip.first_frame, clip.last_frame + 1)
    step, side = (clip.end - clip.start) / len(span), max(keyframes[0].size)

    def between(indices: Sequence[int]) -> list[float]:
        return changes(shot.decode(clip, indices, side), [index * step for index in indices])

    if len(span) == 1:
        return changes([shot.before, *keyframes], [0, step]) if shot.before else [_NOT_FROZEN]
    if len(keyframes) >= min(_FRAMES_COMPARED, len(span)):
        return changes(keyframes, [index * step for index in clip.frame_indices])
    first = min(clip.frame_indices[0], span[-2])
    try:
        # The frame after a sync frame costs little, and mostly settles it.
        found = between([first, first + 1])
        return found if found[0] >= _PLAINLY_MOVING else between(spread(span, _FRAMES_COMPARED))
    except UnusableEpisodeError:
        return [0.0]  # A player holds the last sound frame where the next ones are damaged.


AMONG_ALL_CLIPS: dict[str, Callable[[Sequence[Any]], Values]] = {
    "blurred": _over_the_cameras_median,
    "frozen": _less_refining,
}
"""For the checks whose value depends on other clips: the step from what each clip gave to the values."""
