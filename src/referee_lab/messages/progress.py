"""Progress bars that stay readable in a log file, and that `referee-lab run` can show for its jobs."""

import os
import sys
from typing import Any

from tqdm import tqdm

from referee_lab.messages import events


class _Forwarded(tqdm):  # type: ignore[type-arg]
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        events.emit("progress", self.desc, int(self.n), int(self.total or 0))


def progress(description: str, total: int | None, unit: str = "clip") -> "tqdm[Any]":
    """Return a progress bar, which a job under `referee-lab run` forwards to its console."""
    forwarded = events.FILE_VARIABLE in os.environ
    kind: type[tqdm[Any]] = _Forwarded if forwarded else tqdm
    return kind(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        mininterval=1 if forwarded else 0.2 if sys.stderr.isatty() else 15,
        miniters=1,
        delay=1,
    )
