"""Splits clips into batches. A job is a batch, never one clip, and no split changes a result."""

import math

from referee_lab.pipeline.settings.footage import FootageSettings

_CLIPS_PER_BATCH = 1000
_MOST_BATCHES = 32
_BATCHES_OF_UNKNOWN_SIZE = 4
# Less footage than this is cut in about the time that a few more jobs take to start.
_SMALL_BYTES = 30_000_000


def cpu_batches(clips: int | None, wanted: int | None) -> int:
    """Return how many jobs share work on the CPU. `clips` may be unknown, and `wanted` is the user's wish."""
    if wanted:
        return wanted
    return min(_MOST_BATCHES, math.ceil(clips / _CLIPS_PER_BATCH)) if clips else _BATCHES_OF_UNKNOWN_SIZE


def is_small_pool(settings: FootageSettings) -> bool:
    """Tell whether all of some local footage is wanted, and one job can cut it quickly."""
    if settings.footage.selection.is_sample:
        return False
    sizes = (file.stat().st_size for file in settings.files() if file.exists())
    return 0 < sum(sizes) < _SMALL_BYTES


def batch_names(count: int) -> list[str]:
    """Return the values of the `batch` wildcard."""
    return [f"{number + 1}-of-{count}" for number in range(count)]


def parse_batch(name: str) -> tuple[int, int]:
    """Return a batch's number, from 0, and how many there are."""
    number, _, count = name.partition("-of-")
    return int(number) - 1, int(count)
