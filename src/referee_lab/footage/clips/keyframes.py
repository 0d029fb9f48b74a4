"""Turns a decoded frame into a keyframe: cropped, scaled and stored as JPEG."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

JPEG_QUALITY = 90


class Keyframe(NamedTuple):
    """Holds a keyframe's bytes, and the two figures by which clips are balanced and compared."""

    jpeg: bytes
    brightness: float
    sharpness: float


def sharpness(grey: NDArray[np.float32]) -> float:
    """Return the log variance of the Laplacian, which falls with blur."""
    laplacian = 4 * grey[1:-1, 1:-1] - grey[:-2, 1:-1] - grey[2:, 1:-1] - grey[1:-1, :-2] - grey[1:-1, 2:]
    return math.log1p(float(laplacian.var())) if laplacian.size else 0.0


def keyframe_image(pixels: NDArray[np.uint8], crop: Sequence[int] | None, max_side: int) -> Image.Image:
    """Crop a frame to (left, top, right, bottom), and scale it down to `max_side`."""
    image = Image.fromarray(pixels[crop[1] : crop[3], crop[0] : crop[2]] if crop else pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return image


def encode_keyframe(pixels: NDArray[np.uint8], crop: Sequence[int] | None, max_side: int) -> Keyframe:
    """Make the keyframe of a frame. Replies are cached by these bytes, so a change here costs calls."""
    image = keyframe_image(pixels, crop, max_side)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    grey = np.asarray(image.convert("L"), dtype=np.float32)
    return Keyframe(jpeg.getvalue(), float(grey.mean()), sharpness(grey))
