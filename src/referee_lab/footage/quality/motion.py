"""The check on each clip's motion, by a LeRobot dataset's action and state columns."""

import itertools
from collections.abc import Iterable

import numpy as np

from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import UNREADABLE, DataRows, as_numbers
from referee_lab.footage.quality.applicable import motion_columns
from referee_lab.footage.quality.signals import Values, is_motion, running_median, unwrapped

MOVING = 1.0
# A high quantile, since a gripper or a second arm may barely move in most episodes.
_USUAL_RANGE_QUANTILE = 0.9


def idle(clips: Iterable[Clip], catalogue: Catalogue) -> Values:
    """Return each clip's largest range in any dimension, as a share of that dimension's in an episode.

    A dimension is ignored in an episode where it changes only by noise. A clip with no rows counts as
    moving, since `broken` speaks of those.
    """
    rows, columns = DataRows(catalogue), motion_columns(catalogue)
    in_clips: list[Values | None] = []
    in_episodes: list[Values] = []
    for episode, own in itertools.groupby(clips, lambda clip: clip.episode):
        if (signal := _signal(rows, episode, columns)) is None:
            in_clips += [None for _ in own]
            continue
        moves = is_motion(signal)
        # By the medians, so that one leap does not set the usual range.
        in_episodes.append(np.ptp(running_median(signal), axis=0) * moves)
        # With the step into the next clip, so that a clip of one frame has a range too.
        spans = (signal[clip.first_frame : clip.last_frame + 2] for clip in own)
        in_clips += [np.ptp(span, axis=0) * moves if len(span) else None for span in spans]
    usual = {width: _usual_ranges(in_episodes, width) for width in {len(own) for own in in_episodes}}
    shares = (MOVING if span is None else (span / usual[len(span)]).max() for span in in_clips)
    return np.fromiter((min(MOVING, share) for share in shares), float)


def _usual_ranges(ranges: list[Values], width: int) -> Values:
    """Return each dimension's usual range, among the episodes of this many dimensions in which it moves."""
    moving = (own[own > 0] for own in np.array([own for own in ranges if len(own) == width]).T)
    return np.array(
        [np.quantile(own, _USUAL_RANGE_QUANTILE, method="lower") if len(own) else np.inf for own in moving]
    )


def _signal(rows: DataRows, episode: int | str, columns: list[str]) -> Values | None:
    """Read an episode's columns as frames by dimensions. A dimension that is not finite is left at rest."""
    try:
        table = rows.of(episode, columns)
        signal = np.hstack([as_numbers(column).reshape(len(table), -1) for column in table.columns])
    except (*UNREADABLE, KeyError):
        return None
    return unwrapped(signal) if signal.size and np.isfinite(signal).any() else None
