"""Turns a decoded frame or a stored image into the 8-bit picture that a player shows."""

import io
import struct
from fractions import Fraction
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]
MAX_FRAME_SIDE = 8192
# The transfer functions' numbers in H.273. Their constants are those of BT.2100.
_PQ, _HLG = 16, 18
_WHITE_NITS = 203
_KNEE = 0.5
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def check_size(width: int, height: int) -> None:
    """Refuse a frame that is over the limit, before memory is taken for it."""
    if max(width, height) > MAX_FRAME_SIDE:
        raise ValueError(f"its {width}x{height} frames are over the limit of {MAX_FRAME_SIDE} pixels a side")


def shrunk(pixels: Pixels, max_side: int | None) -> Pixels:
    """Scale a picture down, bilinearly, until no side is over `max_side`."""
    if max_side is None or max(pixels.shape[:2]) <= max_side:
        return pixels
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return np.asarray(image)


def still_picture(encoded: bytes) -> Pixels:
    """Decode an image file to RGB. Depth becomes grey, from its lowest value to its highest."""
    image: Image.Image = Image.open(io.BytesIO(encoded))
    check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode[0] not in "IF":
        return np.asarray(image.convert("RGB"))
    # Depth fills a small and unstated part of its 16 or 32 bits.
    depth = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
    grey = np.rint((depth - depth.min()) * 255 / (np.ptp(depth) or 1)).astype(np.uint8)
    return np.stack([grey] * 3, axis=-1)


class Screen:
    """Shows one stream's frames. `color_trc` and `aspect`, the width of a pixel, are the stream's."""

    def __init__(self, color_trc: int, aspect: Fraction | None, tagged_colours: bool = True) -> None:
        self._transfer, self._tagged_colours = color_trc, tagged_colours
        # Encoders that scale a video leave ratios such as 1281:1280 behind.
        self._aspect = float(aspect) if aspect and abs(aspect - 1) > 0.01 else 1.0
        self._converter = VideoReformatter()

    def show(self, frame: av.VideoFrame, max_side: int | None) -> Pixels:
        """Convert a frame to upright RGB with square pixels. HDR is tone-mapped, at `max_side`."""
        width, height = max(1, round(frame.width * self._aspect)), frame.height
        check_size(max(width, frame.width), height)
        if self._transfer not in (_PQ, _HLG):
            return _turned(self._converted(frame, width, height, "rgb24"), frame)
        scale = min(1, (max_side or MAX_FRAME_SIDE) / max(width, height))
        width, height = (max(1, round(side * scale)) for side in (width, height))
        deep = self._converted(frame, width, height, "rgb48le")
        return _turned(_tone_mapped(_light(self._transfer)[deep], self._transfer), frame)

    def _converted(self, frame: av.VideoFrame, width: int, height: int, form: str) -> NDArray[Any]:
        tags: dict[str, Any] = {}
        if self._tagged_colours:
            # PyAV 15 heeds the frame's matrix only when asked for another, and its range only when told it.
            tags = {
                "dst_colorspace": "ITU601",
                "src_color_range": frame.color_range,
                "dst_color_range": "JPEG",
            }
        return self._converter.reformat(frame, width, height, form, **tags).to_ndarray()


def _turned(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """Apply the display matrix, which takes (x, y) to (ax + cy, bx + dy): a quarter turn or a mirror."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """Tabulate each 16-bit level's light: nits with PQ, and the scene's from 0 to 1 with HLG."""
    level = np.linspace(0, 1, 2**16)
    if transfer == _HLG:
        bright = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(level <= 0.5, level**2 / 3, bright).astype(np.float32)
    power = level ** (1 / 78.84375)
    share = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return (10_000 * share ** (1 / 0.1593017578125)).astype(np.float32)


def _tone_mapped(light: NDArray[np.float32], transfer: int) -> Pixels:
    """Map HDR light to 8-bit BT.709. Above a knee it rolls off towards white, at the same hue."""
    nits = 1000 * light * (light @ _LUMINANCE)[..., None] ** 0.2 if transfer == _HLG else light
    linear = np.maximum(nits @ _BT2020_TO_BT709.T / _WHITE_NITS, 0)
    peak = np.maximum(np.maximum(linear[..., 0], linear[..., 1]), np.maximum(linear[..., 2], _KNEE))
    rolled = 1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)
    shown: Pixels = np.rint(255 * (linear * (rolled / peak)[..., None]) ** (1 / 2.4)).astype(np.uint8)
    return shown
