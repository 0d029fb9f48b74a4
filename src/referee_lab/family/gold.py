"""Gold: a clip is easy if every repeat was right, and hard otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from referee_lab.family.evals import EASY, HARD
from referee_lab.questions.runs import Run, by_clip
from referee_lab.storage.records import PairKey, read_by_pair


@dataclass(frozen=True, slots=True)
class Gold:
    """A row of gold.csv: whether a clip is easy or hard, and how its repeats went."""

    id: str
    gold: str
    repeats: int
    correct: int
    unparsed: int


def derive_gold(runs: Iterable[Run]) -> list[Gold]:
    """Call each clip easy if all of its repeats are right, and hard otherwise.

    A clip with a failed call gets no gold: that call might have gone either way.
    """
    return [
        Gold(
            id=clip,
            gold=EASY if all(run.correct for run in repeats) else HARD,
            repeats=len(repeats),
            correct=sum(bool(run.correct) for run in repeats),
            unparsed=sum(run.answer is None for run in repeats),
        )
        for clip, repeats in by_clip(runs).items()
        if all(run.error is None for run in repeats)
    ]


def gold_by_pair(path: Traversable) -> dict[PairKey, list[Gold]]:
    """Read gold.csv. A pair whose referee could not run is absent."""
    return read_by_pair(path, Gold)


def gold_answers(gold: Iterable[Gold]) -> dict[str, str]:
    """Return easy or hard by clip id."""
    return {clip.id: clip.gold for clip in gold}
