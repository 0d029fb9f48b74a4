"""Everything a router may know about a clip. The truth and the repeats that made gold are not here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.questions.runs import Run
from referee_lab.stats import Floats

NO_ANSWER = -1


@dataclass(frozen=True)
class Signals:
    """An array for each signal, with an entry for each clip. One that the study lacks is None."""

    answer_count: int
    image: Floats
    """Brightness and sharpness."""
    answer: NDArray[np.intp] | None = None
    """The referee's at temperature 0, as a place in the question's answers."""
    doubt: Floats | None = None
    """One minus the referee's probability of its answer."""
    dissent: Floats | None = None
    """The share of extra samples that give another answer."""
    embedding: NDArray[np.float32] | None = None

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: NDArray[np.generic]) -> "Signals":
        parts = (self.answer, self.doubt, self.dissent, self.embedding)
        return Signals(self.answer_count, self.image[rows], *(None if p is None else p[rows] for p in parts))  # type: ignore[index,arg-type]


def _doubt(probabilities: Mapping[str, float] | None, answer: str | None) -> float:
    return 1 - probabilities[answer] if probabilities and answer else np.nan


def _or_none(doubt: Floats) -> Floats | None:
    """Give full doubt to a clip with no probability, or return None if no clip has one."""
    return None if np.isnan(doubt).all() else np.nan_to_num(doubt, nan=1.0)


def doubt_without_route_call(ids: Sequence[str], repeats: Iterable[Run]) -> Floats | None:
    """Take doubt from the distribution of a reply's first word, which is set before anything is sampled."""
    doubt = {}
    for run in repeats:
        if run.probabilities and (run.reply or "").lstrip(" \n*").lower().startswith(str(run.answer)):
            doubt[run.id] = 1 - max(run.probabilities.values())
    # Whether a repeat named an answer at all does tell, so a clip without one gets a typical value.
    typical = float(np.median(list(doubt.values()))) if doubt else np.nan
    return _or_none(np.array([doubt.get(clip, typical) for clip in ids]))


def referee_signals(
    ids: Sequence[str], answers: Sequence[str], route_calls: Iterable[Run], extra: Iterable[Run]
) -> tuple[NDArray[np.intp], Floats | None, Floats | None]:
    """Return the answer, doubt and dissent of each clip."""
    places = {clip: place for place, clip in enumerate(ids)}
    answer, doubt = np.full(len(ids), NO_ANSWER), np.full(len(ids), np.nan)
    for run in route_calls:
        if run.id in places and run.answer:
            answer[places[run.id]] = answers.index(run.answer)
            doubt[places[run.id]] = _doubt(run.probabilities, run.answer)
    differing, asked = np.zeros(len(ids)), np.zeros(len(ids))
    for run in extra:
        if (place := places.get(run.id)) is not None:
            asked[place] += 1
            differing[place] += run.answer is None or answers.index(run.answer) != answer[place]
    return answer, _or_none(doubt), differing / np.maximum(asked, 1) if asked.any() else None
