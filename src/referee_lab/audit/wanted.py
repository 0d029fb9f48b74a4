"""What passes between an audit and its judge: the clips that are wanted, and the answers."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.pool import CheckPool
from referee_lab.footage.clips.clip import Clip

PositionsByCheck = Mapping[str, NDArray[np.intp]]


class Answer(NamedTuple):
    """What the judge says of the clip at a position in a question's pool."""

    check: str
    position: int
    answer: str
    """One of the check's answers, or "?" for "can't tell"."""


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
