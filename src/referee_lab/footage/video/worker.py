"""Runs as the decoder's own process: answers `Decoder` over a socket, and asks it for remote bytes."""

import sys
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.range_file import RangeFile
from referee_lab.footage.video.readers import Reader, open_reader
from referee_lab.footage.video.seek import DamagedFrameError

_OPEN_FILES = 4


def serve(parent: Connection, decoder: str) -> None:
    """Answer requests until the parent hangs up. Each names a method of `Reader`, and its arguments."""

    def read_range(start: int, stop: int) -> bytes:
        parent.send(("read", (start, stop)))
        return parent.recv_bytes()

    @lru_cache(_OPEN_FILES)
    def opened(place: Path | int, kind: Episode, tagged_colours: bool) -> Reader:
        def opener() -> Any:
            return place.open("rb") if isinstance(place, Path) else RangeFile(place, read_range)

        path = place if isinstance(place, Path) else None
        return open_reader(
            opener, path, kind, decoder, tagged_colours, lambda text: parent.send(("note", text))
        )

    while True:
        place, episode, tagged_colours, method, arguments = parent.recv()
        try:
            # All that the choice of reader depends on, so that a shard's episodes share one.
            kind = Episode(0, "", episode.file, episode.layout, length=episode.length and 1)
            reader = opened(place, kind, tagged_colours)
            parent.send(("opened", None))
            answer = getattr(reader, method)(episode, *arguments)
            # Frames go one by one, so that the timeout holds for each and not for all.
            for item in answer if method == "frames" else [answer]:
                parent.send(("item", item))
            parent.send(("done", None))
        except DamagedFrameError as error:
            parent.send(("failed", str(error)))
        except Exception as error:  # Three libraries, each with errors of its own.
            opened.cache_clear()
            parent.send(("failed", getattr(error, "strerror", None) or str(error)))


if __name__ == "__main__":
    try:
        serve(Connection(int(sys.argv[1])), sys.argv[2])
    except (EOFError, ConnectionError, KeyboardInterrupt):
        sys.exit(0)
