"""What the readers of all programs give: one label on one stretch of one video."""

from typing import NamedTuple


class Mark(NamedTuple):
    """One label that a person set. A start or an end of None is the video's own."""

    row: int
    videos: dict[str, str]
    """The videos that were on screen, each under the name by which the key `video` picks it."""
    tier: str
    label: str
    start: float | None = None
    end: float | None = None
    annotator: str = ""
    problem: str | None = None
    """Why it cannot be read, and the way out. That matters only if it is among the marks that are used."""
