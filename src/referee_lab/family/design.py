"""What a study asks of whom, and what it had to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass

from referee_lab.family.pairs import Pair
from referee_lab.footage.clips.clip import Clip
from referee_lab.models.calls import Prompt
from referee_lab.questions.queries import Query


@dataclass(frozen=True)
class SplitDesign:
    """Who labels one split's clips, and what the referee is asked about them."""

    referee: Query
    labeller: Query | None
    label_source: str


@dataclass(frozen=True)
class Design:
    """What a study asks of whom, for one question and one referee."""

    pair: Pair
    dev: SplitDesign
    train: SplitDesign | None
    candidates: Sequence[Query]
    candidate_prompt: Prompt
    labelled_by: str | None
    precision: float


@dataclass(frozen=True)
class Omission:
    """A row of left_out.csv."""

    stage: str
    episode: int | str
    id: str | None
    reason: str
    start: float | None = None
    end: float | None = None


def omit(stage: str, clip: Clip, reason: str) -> Omission:
    """Return the row of left_out.csv for a clip."""
    return Omission(stage, clip.episode, clip.id, reason, clip.start, clip.end)
