"""Constructs labels: finds a wrist camera's gripper, then a window on it and a window clear of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from referee_lab.footage.failures import NoGripperError

SURVEY_FRAMES = 16
SURVEY_SIDE = 96
MIN_SHARE = 0.2
_SIZES_TRIED = 4
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Gripper:
    """Says where a wrist camera's gripper is in the picture."""

    mask: NDArray[np.bool_]
    """The pixels that it always covers, turned so that it enters from the bottom."""
    dark_below: float
    upside_down: bool

    @property
    def clear_rows(self) -> int:
        """Count the top rows that the fingers never reach. Closed, they get about half-way up."""
        height = len(self.mask)
        top = int(np.argmax(self.mask.any(axis=1)))
        return min(top - round(0.1 * height), round(0.45 * height))


@dataclass(frozen=True)
class Windows:
    """Holds two boxes of one size, as shares of the frame's width and height."""

    yes: Box
    no: Box
    gripper_share: float


def _grey(frames: Sequence[NDArray[np.uint8]], size: tuple[int, int]) -> NDArray[np.float32]:
    images = [Image.fromarray(frame).convert("L").resize(size, Image.Resampling.BOX) for frame in frames]
    return np.stack([np.asarray(image, dtype=np.float32) for image in images])


def find_gripper(survey: Sequence[NDArray[np.uint8]]) -> Gripper:
    """Find the gripper as what stays dark at one edge while the rest of the picture moves."""
    height, width = survey[0].shape[:2]
    low, high = np.percentile(_grey(survey, (width, height)), [10, 90], axis=0)
    scene = float(np.median(high))
    if scene < 60:
        raise NoGripperError("the scene is too dark to tell a gripper from it")
    dark_below = min(70.0, 0.45 * scene)
    dark = high < dark_below
    if ((high - low)[~dark] > 15).mean() < 0.75:
        raise NoGripperError("the scene is too still to tell a gripper from it")
    band = max(1, height // 8)
    top, bottom = dark[:band].mean(), dark[-band:].mean()
    if max(top, bottom) < 0.2 or min(top, bottom) > max(top, bottom) / 3:
        raise NoGripperError("no dark shape stays on just one of the top and bottom edges")
    upside_down = bool(top > bottom)
    regions, _ = scipy.ndimage.label(dark[::-1] if upside_down else dark)
    gripper = Gripper(np.isin(regions, regions[-1][regions[-1] > 0]), dark_below, upside_down)
    if gripper.mask.mean() < 0.03 or gripper.mask.sum(axis=0).std() < 0.03 * height:
        raise NoGripperError("the dark shape at the edge is too small or too flat for a gripper")
    if gripper.clear_rows < 0.3 * height:
        raise NoGripperError("the dark shape at the edge leaves too little of the frame clear")
    return gripper


def choose_windows(
    gripper: Gripper, keyframes: Sequence[NDArray[np.uint8]], rng: np.random.Generator
) -> Windows | None:
    """Choose a window on the gripper and one clear of it, or None if it does not show clearly."""
    height, width = gripper.mask.shape
    grey = _grey(keyframes, (width, height))[:, :: -1 if gripper.upside_down else 1]
    columns = np.flatnonzero(gripper.mask.any(axis=0))
    wanted_share = rng.uniform(MIN_SHARE, 1.1)
    span = np.clip((columns[-1] - columns[0] + 1) * wanted_share, 0.3 * width, 0.9 * width)
    for _ in range(_SIZES_TRIED):
        shape = (gripper.clear_rows, min(width, round(span)))
        if found := _closest_pair(gripper, grey, shape, min(wanted_share, 1.0), rng):
            return found
        span *= 1.3
    return None


def _window_means(values: NDArray[np.generic], shape: tuple[int, int]) -> NDArray[np.float64]:
    """Average every window of that shape, by its top left corner, over the last two axes."""
    padding = [(0, 0)] * (values.ndim - 2) + [(1, 0), (1, 0)]
    sums = np.pad(values.astype(np.float64), padding).cumsum(axis=-1).cumsum(axis=-2)
    h, w = shape
    total = sums[..., h:, w:] - sums[..., :-h, w:] - sums[..., h:, :-w] + sums[..., :-h, :-w]
    return np.asarray(total / (h * w))


def _fingertips(gripper: Gripper, grey: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark, in each keyframe, the dark pixels that join the mask and rise to its top."""
    rows = np.flatnonzero(gripper.mask.any(axis=1))
    tips = np.zeros(grey.shape, dtype=bool)
    for tip, frame in zip(tips, grey, strict=True):
        regions, _ = scipy.ndimage.label(frame < 0.8 * gripper.dark_below)
        tip[:] = np.isin(regions, regions[gripper.mask & (regions > 0)])
    tips[:, rows[0] + len(rows) // 4 :] = False
    return tips


def _closest_pair(
    gripper: Gripper,
    grey: NDArray[np.float32],
    shape: tuple[int, int],
    wanted_share: float,
    rng: np.random.Generator,
) -> Windows | None:
    """Pair a window that holds about the wanted share with the clear one nearest in brightness."""
    mask = gripper.mask
    covered = _window_means(mask, shape)
    share = covered * shape[0] * shape[1] / mask.sum()
    still_dark = _window_means(mask & (grey < 1.3 * gripper.dark_below), shape).min(axis=0)
    # Black on black is not visible: in every keyframe, much of the window must be lit.
    lit = _window_means(grey > gripper.dark_below, shape).min(axis=0)
    holds = (share >= MIN_SHARE) & (covered >= 0.12) & (still_dark >= 0.75 * covered) & (lit >= 0.25)
    holds &= _window_means(_fingertips(gripper, grey), shape).min(axis=0) >= 0.015
    if not holds.any():
        return None
    miss = np.where(holds, np.abs(share - wanted_share), np.inf)
    on = np.argwhere(miss <= miss.min() + 0.08)
    brightness = _window_means(grey.mean(axis=0), shape)
    # The clear rows are as high as the window, so it can only slide sideways.
    gaps = np.abs(brightness[on[:, 0], on[:, 1]][:, None] - brightness[0][None, :])
    best_on, best_off = np.unravel_index(np.argmin(gaps + rng.uniform(0, 2, gaps.shape)), gaps.shape)

    def box(top: int, left: int) -> Box:
        height, width = mask.shape
        top = height - top - shape[0] if gripper.upside_down else top
        return left / width, top / height, (left + shape[1]) / width, (top + shape[0]) / height

    top, left = map(int, on[best_on])
    return Windows(box(top, left), box(0, int(best_off)), round(min(1.0, float(share[top, left])), 3))
