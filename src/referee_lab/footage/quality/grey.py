"""Measures the brightness, the contrast, the sharpness and the change of grey pictures."""

import io
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

WHITE = 255
_BRIGHT_SHARE, _CONTRAST_SHARES = 0.95, (0.01, 0.99)
# Above this, the finest detail is mostly noise and compression.
_SHARPNESS_SIDE = 400
_COARSE_STEP = 4
_BLOCK = 8
_MOST_BLOCKS = 0.9
# Over a shorter time, an encoder may repeat a still scene's frame although the camera works.
_SHORTEST_FREEZE = 0.5


def grey_picture(jpeg: bytes) -> Image.Image:
    """Decode a keyframe's brightness, and skip its colour."""
    image = Image.open(io.BytesIO(jpeg))
    image.draft("L", image.size)
    return image.convert("L")


def _percentiles(picture: Image.Image, shares: Sequence[float]) -> list[float]:
    counts = np.cumsum(picture.histogram())
    return [int(level) / WHITE for level in np.searchsorted(counts, np.multiply(shares, counts[-1]))]


def highlight(picture: Image.Image) -> float:
    """Return the 95th percentile of brightness, from 0 to 1. Unlike the mean, it passes a lit subject."""
    return _percentiles(picture, [_BRIGHT_SHARE])[0]


def contrast(picture: Image.Image) -> float:
    """Return the 99th percentile of brightness less the 1st, from 0 to 1."""
    low, high = _percentiles(picture, _CONTRAST_SHARES)
    return high - low


def fine_detail(picture: Image.Image) -> float:
    """Return the Laplacian's RMS over that of the differences four pixels apart.

    Blur lowers the first far more than the second, while a plain or dim scene lowers both alike.
    """
    grey = np.asarray(picture.reduce(-(-max(picture.size) // _SHARPNESS_SIDE)), dtype=np.float32)
    if min(grey.shape) <= _COARSE_STEP:
        return 0.0
    laplacian = 4 * grey[1:-1, 1:-1] - grey[:-2, 1:-1] - grey[2:, 1:-1] - grey[1:-1, :-2] - grey[1:-1, 2:]
    down = grey[_COARSE_STEP:] - grey[:-_COARSE_STEP]
    across = grey[:, _COARSE_STEP:] - grey[:, :-_COARSE_STEP]
    fine, *coarse = (float(np.vdot(part, part)) / part.size for part in (laplacian, down, across))
    return float(fine**0.5 / (1 + sum(coarse) ** 0.5))


def changes(pictures: Sequence[Image.Image], times: Sequence[float]) -> list[float]:
    """Return the changes, from 0 to 1, between pictures that are half a second apart or a little more.

    Sensor noise leaves some change in a still scene. An encoder goes on refining a frozen frame for a while,
    and lerobot's codes every second frame otherwise, so only the least change is near 0.
    """
    blocks = [np.asarray(picture.convert("F").reduce(_BLOCK)) for picture in pictures]
    if len({block.shape for block in blocks}) > 1:
        return [1.0]
    later = [bisect_left(times, time + _SHORTEST_FREEZE) for time in times]
    pairs = [(first, second) for first, at in enumerate(later) for second in range(len(times))[at : at + 2]]
    return [min(1.0, _change(blocks[first], blocks[second])) for first, second in pairs or [(0, -1)]]


def _change(before: NDArray[np.float32], after: NDArray[np.float32]) -> float:
    """Add the largest difference in any block's mean, which motion makes, to twice the 90th percentile.

    Noise touches most blocks, and an encoder's refining only a few.
    """
    differences = np.sort(np.abs(after - before), axis=None)
    return float(differences[-1] + 2 * differences[int(_MOST_BLOCKS * len(differences))]) / WHITE
