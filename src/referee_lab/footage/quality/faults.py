"""Defines what the inspection of whole episodes finds."""

from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from referee_lab.config.checks import BROKEN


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

    def describe(self) -> str:
        """Give the reason, under the check's name."""
        return f"{self.check}: {self.reason}" + (f" (an export {self.mend})" if self.mend else "")


class Inspection(BaseModel):
    """Holds what was found in the episodes of some footage."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    contents: dict[str, str] = {}
    """A hash of each episode's rows and video, whatever its number and its files."""
    faults: list[Fault] = []
    notes: list[str] = []
    """Sentences about the footage as a whole."""
    obstacle: str | None = None
    """Why `lerobot-train` cannot use the footage as it is, if it cannot."""
    has_actions: bool = False
    """Whether it has the column `action`, which a policy learns."""

    @classmethod
    def load(cls, path: Path) -> "Inspection":
        return cls.model_validate_json(path.read_bytes())

    def episodes(self) -> list[int | str]:
        """Name the episodes. A video's name has a suffix, and so never reads as a number."""
        return [int(name) if name.isdecimal() else name for name in self.contents]

    def broken(self) -> set[str]:
        """Name the episodes that are broken past mending."""
        return {str(fault.episode) for fault in self.faults if fault.check == BROKEN and not fault.mend}

    def by_episode(self) -> dict[int | str, list[Fault]]:
        """Group the faults by their episodes."""
        found: dict[int | str, list[Fault]] = {}
        for fault in self.faults:
            found.setdefault(fault.episode, []).append(fault)
        return found

    def of(self, episodes: Collection[int | str]) -> "Inspection":
        """Keep only what concerns these episodes, or the footage as a whole."""
        names = set(map(str, episodes))
        contents = {name: content for name, content in self.contents.items() if name in names}
        faults = [fault for fault in self.faults if str(fault.episode) in names]
        return self.model_copy(update={"contents": contents, "faults": faults})
