"""The clips that are wanted next, and the note that lets a restart finish the round that it was in."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from referee_lab.audit.inputs import Record
from referee_lab.audit.pool import CheckPool
from referee_lab.footage.clips.clip import Clip
from referee_lab.storage.files import write_text

PositionsByCheck = Mapping[str, NDArray[np.intp]]


@dataclass(frozen=True)
class Wanted:
    """A clip to ask about.

    It holds nothing that the judge may not see: no answer of the referee, and no reason.
    """

    clip: Clip
    positions: dict[str, int]
    """The checks that want it, each with the clip's position there."""


def at_most(positions: PositionsByCheck, count: int | None) -> PositionsByCheck:
    """Keep the first `count` of them in all, and drop the checks that are left with none."""
    kept = {}
    for name, places in positions.items():
        if len(first := places[:count]):
            kept[name] = first
            count = None if count is None else count - len(first)
    return kept


def by_clip(positions: PositionsByCheck, pools: Mapping[str, CheckPool]) -> Iterator[Wanted]:
    """Give each clip once, as early as any check wants it.

    It is lazy, since a caller may need only the first.
    """
    wanting = {name: np.full(len(pools[name].all_clips), -1) for name in positions}
    for name, places in positions.items():
        wanting[name][pools[name].rows[places]] = places
    for rank in itertools.zip_longest(*positions.values()):
        for name, position in zip(positions, rank, strict=True):
            pool = pools[name]
            if position is None or wanting[name][row := pool.rows[position]] < 0:
                continue
            checks = {}
            for other, places in wanting.items():
                if pools[other].folder is pool.folder and places[row] >= 0:
                    checks[other], places[row] = int(places[row]), -1
            yield Wanted(pool.all_clips[row], checks)


class PendingRound(Record):
    recipe: dict[str, str] = Field(default_factory=dict)
    training: dict[str, list[int]] = Field(default_factory=dict)
    """The training round under that recipe. Asking the learner in the middle of it would change the draw."""
    judge: str = ""
    listed: dict[str, list[str]] = Field(default_factory=dict)
    """By question, the contents that wanted.csv lists for that judge."""
    blank: str = ""
    """The hash of wanted.csv as it was written."""

    @classmethod
    def load(cls, path: Path) -> "PendingRound":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def saved(self, path: Path, **changes: object) -> "PendingRound":
        changed = self.model_copy(update=changes)
        write_text(path, changed.model_dump_json())
        return changed
