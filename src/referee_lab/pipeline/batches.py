"""Splits clips into batches. A job is a batch, never one clip, and no split changes a result."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from referee_lab.pipeline.settings.asking import Asking
    from referee_lab.pipeline.settings.footage import FootageSettings

_CLIPS_PER_BATCH = 1000
_MOST_BATCHES = 32
_BATCHES_OF_UNKNOWN_SIZE = 4
# Less footage than this is cut in about the time that a few more jobs take to start.
_SMALL_BYTES = 30_000_000


def cpu_batch_names(settings: "FootageSettings", wanted: int | None) -> list[str]:
    """Name the jobs that share the work on some clips. `wanted` is how many the user asks for."""
    if wanted:
        return _names(wanted)
    if clips := settings.expected_clips:
        return _names(min(_MOST_BATCHES, math.ceil(clips / _CLIPS_PER_BATCH)))
    size = sum(file.stat().st_size for file in settings.files() if file.exists())
    is_small = 0 < size < _SMALL_BYTES
    return _names(1 if is_small else _BATCHES_OF_UNKNOWN_SIZE)


def ask_batch_names(asking: "Asking", gpus: int, wanted: int | None) -> list[str]:
    """Name the jobs that ask a rule's models, each as MODEL/BATCH."""
    return [
        f"{model}/{batch}"
        for model, backend in asking.backends.items()
        for batch in _names(backend.jobs(asking.expected_clips, gpus, wanted))
    ]


def _names(count: int) -> list[str]:
    return [f"{number + 1}-of-{count}" for number in range(count)]


def parse_batch(name: str) -> tuple[int, int]:
    """Return a batch's number, from 0, and how many there are."""
    number, _, count = name.partition("-of-")
    return int(number) - 1, int(count)
