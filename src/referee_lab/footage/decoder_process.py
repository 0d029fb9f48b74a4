"""The decoder's own process. It answers `Decoder` over a socket, and asks it for remote bytes."""

import sys
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from referee_lab.footage.episodes import Episode
from referee_lab.footage.range_file import RangeFile
from referee_lab.footage.readers import Pixels, Reader, open_reader

_OPEN_FILES = 4


def _shrink(pixels: Pixels, max_side: int | None) -> Pixels:
    if max_side is None:
        return pixels
    image = Image.fromarray(pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return np.asarray(image)


def serve(parent: Connection, decoder: str) -> None:
    @lru_cache(_OPEN_FILES)
    def opened(place: Path | int, kind: Episode) -> Reader:
        def read_range(start: int, stop: int) -> bytes:
            parent.send(("read", (start, stop)))
            return parent.recv_bytes()

        file: Any = place if isinstance(place, Path) else RangeFile(place, read_range)
        return open_reader(file, kind, decoder)

    while True:
        place, episode, indices, max_side = parent.recv()
        try:
            # All that the choice of reader depends on, so that a shard's episodes share one.
            reader = opened(place, Episode(0, "", episode.file, episode.layout, length=episode.length and 1))
            parent.send(("opened", None))
            if indices is None:
                parent.send(("item", reader.times(episode)))
            else:
                for pixels in reader.frames(episode, indices):
                    parent.send(("item", _shrink(pixels, max_side)))
            parent.send(("done", None))
        except Exception as error:  # Three libraries, each with errors of its own.
            opened.cache_clear()
            parent.send(("failed", getattr(error, "strerror", None) or str(error)))


if __name__ == "__main__":
    try:
        serve(Connection(int(sys.argv[1])), sys.argv[2])
    except (EOFError, ConnectionError, KeyboardInterrupt):
        sys.exit(0)
