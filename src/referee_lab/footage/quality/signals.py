"""Sums up how an episode's actions and states move, in a few numbers for each dimension."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float64]
RANGE, IS_MOTION, STEADY_STEP, LEAP, LEAP_ROW, STEP, STEP_ROW, TRAVEL = range(8)
"""The rows of a summary, which has a column for each dimension.

A leap is the furthest that a value lies from the median of five rows, and so lasts a row or two. A steady
step is the largest step of those medians. The travel is the range while the other stream stood still.
"""
SUMMARY_ROWS = 8
_ACTION = re.compile(r"(observations?\.)?actions?([._].+)?")
_WINDOW = 5
_ANGLE_LIMIT = np.pi + 1e-3
# The mean squared step over the variance (von Neumann's ratio) is 2 for noise, and near 0 for a motion.
_MOTION_RATIO = 0.5
_ROWS_TO_TELL_NOISE = 20
_SHORTEST_STANDSTILL = 3


class Summary(NamedTuple):
    """Holds an episode's summary, and the rows over which its actions, and then its states, stood still."""

    numbers: NDArray[np.float32]
    standstills: list[tuple[int, int]]


def is_action(column: str) -> bool:
    """Tell an action column from a state column."""
    return bool(_ACTION.fullmatch(column))


def unwrapped(signal: Values) -> Values:
    """Return rows by dimensions with finite values, and with no angle that flips at a half turn."""
    signal = np.where(np.isfinite(signal).all(axis=0), signal, 0)
    flips = (np.abs(signal).max(axis=0) < _ANGLE_LIMIT) & (np.ptp(signal, axis=0) > 1.9 * np.pi)
    if flips.any():
        signal[:, flips] = np.unwrap(signal[:, flips], axis=0)
    return signal


def is_motion(signal: Values) -> NDArray[np.bool_]:
    """Flag the dimensions that change by more than noise. In a few rows, any change counts."""
    variance = signal.var(axis=0)
    if len(signal) < _ROWS_TO_TELL_NOISE:
        return np.asarray(np.ptp(signal, axis=0) > 0)
    squared_steps = np.square(np.diff(signal, axis=0)).mean(axis=0)
    return np.asarray((squared_steps > 0) & (squared_steps < _MOTION_RATIO * variance))


def summarise(columns: Mapping[str, Values]) -> Summary:
    """Sum up action and state columns, each of rows by dimensions."""
    with np.errstate(over="ignore", invalid="ignore"):
        signal = np.hstack(list(columns.values()))
        signal = np.where(np.isfinite(signal).all(axis=0), signal, 0)
        steady = running_median(signal)
        smooth, leaps, steps = unwrapped(steady), _distance(signal, steady), _steps(np.abs(signal))
        numbers = np.zeros((SUMMARY_ROWS, signal.shape[1]))
        numbers[RANGE], numbers[IS_MOTION] = np.ptp(smooth, axis=0), is_motion(unwrapped(signal))
        numbers[STEADY_STEP] = _steps(smooth).max(axis=0)
        numbers[LEAP], numbers[LEAP_ROW] = leaps.max(axis=0), leaps.argmax(axis=0)
        numbers[STEP], numbers[STEP_ROW] = steps.max(axis=0), steps.argmax(axis=0)
        actions = np.repeat([*map(is_action, columns)], [own.shape[1] for own in columns.values()])
        standstills = []
        for stream in (actions, ~actions) if actions.any() and not actions.all() else ():
            start, stop = _standstill(signal[:, stream], smooth[:, ~stream], numbers[RANGE, ~stream])
            numbers[TRAVEL, ~stream] = np.ptp(smooth[start:stop, ~stream], axis=0) if stop else 0
            standstills.append((start, stop))
        return Summary(np.nan_to_num(numbers.astype(np.float32)), standstills)


def running_median(signal: Values) -> Values:
    """Replace each row by the median of five around it, which removes leaps of a row or two."""
    if len(signal) <= _WINDOW:
        return signal
    medians = np.sort(sliding_window_view(signal, _WINDOW, axis=0))[..., _WINDOW // 2]
    return np.asarray(medians[np.clip(np.arange(len(signal)) - _WINDOW // 2, 0, len(medians) - 1)])


def _distance(first: Values, second: Values) -> Values:
    """Measure between two values, but for their sign: a quaternion and a half turn may flip theirs."""
    return np.asarray(np.abs(np.abs(first) - np.abs(second)))


def _steps(signal: Values) -> Values:
    return np.abs(np.diff(signal, axis=0, prepend=signal[:1]))


def _standstill(stream: Values, other: Values, ranges: Values) -> tuple[int, int]:
    """Find the run of rows in which one stream repeats its values while the other moves furthest."""
    edges = np.flatnonzero(np.concatenate([[True], (stream[1:] != stream[:-1]).any(axis=1), [True]]))
    is_long = np.diff(edges) >= _SHORTEST_STANDSTILL
    if not is_long.any():
        return 0, 0
    travels = np.maximum.reduceat(other, edges[:-1]) - np.minimum.reduceat(other, edges[:-1])
    shares = (travels / np.where(ranges > 0, ranges, 1)).mean(axis=1)
    run = int(np.where(is_long, shares * np.diff(edges), -1).argmax())
    return int(edges[run]), int(edges[run + 1])
