"""Measures how much a robot moves during each clip, from a LeRobot dataset's action and state columns."""

import itertools
import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import DataRows, as_numbers
from referee_lab.footage.quality.applicable import motion_columns

log = logging.getLogger(__name__)
Values = NDArray[np.float64]
MOVING = 1.0
# A high quantile, since a gripper or a second arm may rest throughout most episodes.
_USUAL_RANGE_QUANTILE = 0.9
# Noise alone steps across about a fifth of its range from frame to frame, and a motion far less.
_NOISE_STEPS_PER_RANGE = 8
_ANGLE_LIMIT = np.pi + 1e-3


def movement(clips: Iterable[Clip], catalogue: Catalogue) -> Values:
    """Return each clip's largest range in any dimension, as a share of that dimension's in an episode.

    A dimension that never changes, or only by noise, is ignored. A clip with no rows counts as moving.
    """
    rows, columns = DataRows(catalogue), motion_columns(catalogue)
    in_clips: list[Values | None] = []
    ranges: list[Values] = []
    steps, unread = [], []
    for episode, own in itertools.groupby(clips, lambda clip: clip.episode):
        signal = _signal(rows, episode, columns)
        if signal is None or (ranges and signal.shape[1] != len(ranges[0])):
            unread.append(episode)
            in_clips += [None for _ in own]
            continue
        ranges.append(_range(signal))
        steps.append(np.median(np.abs(np.diff(signal, axis=0, prepend=signal[:1])), axis=0))
        # With the step into the next clip, so that a clip of one frame has a range too.
        spans = (signal[clip.first_frame : clip.last_frame + 2] for clip in own)
        in_clips += [_range(span) if len(span) else None for span in spans]
    if unread:
        log.warning("idle: %d episodes have no usable actions or states, first %s.", len(unread), unread[0])
    if not ranges:
        return np.full(len(in_clips), MOVING)
    usual = np.quantile(ranges, _USUAL_RANGE_QUANTILE, axis=0, method="higher")
    is_signal = usual > _NOISE_STEPS_PER_RANGE * np.median(steps, axis=0)
    if not is_signal.any():  # Episodes of a few frames cross their range in a few steps.
        is_signal = usual > 0
    shares = (
        MOVING if span is None else (span[is_signal] / usual[is_signal]).max(initial=0) for span in in_clips
    )
    return np.fromiter((min(MOVING, share) for share in shares), float)


def _range(signal: Values) -> Values:
    return np.asarray(np.ptp(signal, axis=0))


def _signal(rows: DataRows, episode: int | str, columns: list[str]) -> Values | None:
    """Read an episode's columns as frames by dimensions, with angles unwrapped."""
    try:
        table = rows.of(episode, columns)
        signal = np.hstack([as_numbers(column).reshape(len(table), -1) for column in table.columns])
    except (OSError, ValueError, KeyError):
        return None
    signal = np.nan_to_num(signal, posinf=0, neginf=0)
    # An angle that rests at a half turn flips between its two ends.
    flips = (np.abs(signal).max(axis=0) < _ANGLE_LIMIT) & (np.ptp(signal, axis=0) > 1.9 * np.pi)
    signal[:, flips] = np.unwrap(signal[:, flips], axis=0)
    return signal
