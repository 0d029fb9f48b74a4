"""Reads an episode's frames with their own values, which for depth are not what a player shows."""

import io
import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from typing import Any

import av
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.video.readers import PyAVReader

Picture = NDArray[np.generic]
_DEPTH_FORMAT, _DEPTH_LEVELS = "gray12le", 4095
_OPEN_FILES = 8


def image_bytes(cell: Any) -> bytes:
    """Return the file in a cell of an image column, which holds it bare or beside a path."""
    encoded = cell["bytes"] if isinstance(cell, dict) else cell
    if not isinstance(encoded, bytes):
        raise ValueError("an image is not in its table")
    return encoded


def table_pictures(column: pa.ChunkedArray, indices: Sequence[int]) -> list[Picture]:
    """Decode the chosen images of a column: colour as 8-bit RGB, and depth as it is."""
    images = [Image.open(io.BytesIO(image_bytes(column[index].as_py()))) for index in indices]
    return [np.asarray(image if image.mode[0] in "IF" else image.convert("RGB")) for image in images]


def frame_checksum(frame: av.VideoFrame) -> tuple[str, int, int, int]:
    """Return a frame's pixel format, its size and a checksum of its pixels at 16 bits."""
    return (
        frame.format.name,
        frame.width,
        frame.height,
        zlib.crc32(frame.to_ndarray(format="rgb48le").tobytes()),
    )


class VideoFrames(ExitStack):
    """Decodes a dataset's frames, and keeps the last few files open."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self._features = catalogue.info["features"]
        self.reader = lru_cache(_OPEN_FILES)(lambda file: PyAVReader(lambda: catalogue.source.open(file)))
        self.callback(self.reader.cache_clear)

    def decoded(self, view: Episode, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        """Decode the chosen frames of one camera's episode."""
        return (self.reader(view.file).frame(view, index) for index in indices)

    def values(self, view: Episode, frame: av.VideoFrame) -> Picture:
        """Return a frame as lerobot's statistics take it: 8-bit RGB, or depth in the dataset's unit."""
        about = self._features[view.camera].get("info") or {}
        if frame.format.name != _DEPTH_FORMAT or "video.depth_max" not in about:
            return self.reader(view.file).screen.show(frame, None)
        share = frame.to_ndarray(format=_DEPTH_FORMAT) / _DEPTH_LEVELS
        near, far, shift = about["video.depth_min"], about["video.depth_max"], about["video.shift"]
        if about["video.use_log"]:
            metres = (near + shift) * np.exp(share * math.log((far + shift) / (near + shift))) - shift
        else:
            metres = near + share * (far - near)
        return np.asarray(metres if about.get("depth_unit") == "m" else 1000 * metres)
