"""Progress bars that stay readable in a log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int | None, unit: str = "clip") -> "tqdm[Any]":
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        desc=description, total=total, unit=unit, unit_scale=unit == "B", mininterval=interval, delay=1
    )
