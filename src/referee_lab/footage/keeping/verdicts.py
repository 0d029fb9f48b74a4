"""Defines what an episode's clips come to, whether an audit or `route` decided them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from referee_lab.footage.clips.clip import LeftOut

# In floating point, 0.07 of 100 clips is a little over 7.
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class KeptSpan:
    """Locates a stretch of an episode, in seconds and in frames."""

    episode: int | str
    start: float
    end: float
    first_frame: int
    last_frame: int
    """Inclusive, and counted within the episode."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """Says what an episode's clips come to. The checks on whole episodes are no part of it."""

    episode: int | str
    passes: bool = False
    reason: str = ""
    clips: int = 0
    good: int = 0
    undecided: int = 0
    is_complete: bool = True
    """Whether all of it could be decoded."""
    whole: KeptSpan | None = None
    trimmed: KeptSpan | None = None
    """What passes once the failing and idle clips at its ends are cut off."""
    stretches: tuple[KeptSpan, ...] = ()
    """Each run of good clips."""


def fewest_good(clips: Any, min_share: float) -> Any:
    """Return how many good clips an episode of so many needs to pass.

    `clips` is a count, or an array of them.
    """
    return -((_ROUNDING - min_share * clips) // 1)


class AnsweredClip(Protocol):
    """Is a clip with its final answer, such as a row of `route`'s decisions."""

    @property
    def episode(self) -> int | str: ...
    @property
    def final_answer(self) -> str | None: ...


def verdicts_of_answers(
    decisions: Iterable[AnsweredClip], left_out: Iterable[LeftOut], passing: Collection[str], min_share: float
) -> dict[str, Verdict]:
    """Give each episode its verdict by one question's answers. A clip with no final answer is not good."""
    answers: dict[str, Counter[str | None]] = defaultdict(Counter)
    for clip in decisions:
        answers[str(clip.episode)][clip.final_answer] += 1
    verdicts = {}
    for episode, counts in answers.items():
        good, clips = sum(counts[answer] for answer in passing), counts.total()
        reason = f"{good} of {clips} clips are {' or '.join(passing)}"
        if counts[None]:
            reason += f"; {counts[None]} were escalated and have no final answer"
        passes = bool(good >= fewest_good(clips, min_share))
        verdicts[episode] = Verdict(episode, passes, "" if passes else reason, clips, good, counts[None])
    gaps = {str(gap.episode): Verdict(gap.episode, reason=gap.reason, is_complete=False) for gap in left_out}
    return verdicts | gaps
