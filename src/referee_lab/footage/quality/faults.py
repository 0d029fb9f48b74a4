"""Defines what the inspection of whole episodes finds."""

from pydantic import BaseModel, ConfigDict


class Fault(BaseModel):
    """Says why an episode fails a check on its rows or its files."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    episode: int | str
    check: str
    reason: str
    column: str | None = None
    """The column or the camera."""
    dimension: int | None = None
    start: float | None = None
    end: float | None = None
    """In seconds. With neither, the fault is the whole episode's."""
    mend: str | None = None
    """How an export mends it, if one can."""


class Inspection(BaseModel):
    """Holds what was found in the episodes of some footage."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    contents: dict[str, str] = {}
    """A hash of each episode's rows and video, whatever its number and its files."""
    faults: list[Fault] = []
    notes: list[str] = []
    """Sentences about the footage as a whole."""
