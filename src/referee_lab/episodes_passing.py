"""The rule by which an episode passes, and its use on the final answers of routed clips."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from referee_lab.footage.clips.clip import LeftOut

# In floating point, 0.07 of 100 clips is a little over 7.
_ROUNDING = 1e-9


def fewest_good(clips: Any, min_share: float) -> Any:
    """Return how many good clips an episode of so many needs to pass.

    `clips` is a count, or an array of them.
    """
    return -((_ROUNDING - min_share * clips) // 1)


def episodes_that_pass(passing: int, total: int) -> str:
    noun = "episode" if total == 1 else "episodes"
    return f"{passing:,} of {total:,} {noun} {'passes' if 1 in (passing, total) else 'pass'}"


def verdict_line(passing: int, failing: int, listed: Path) -> str:
    """Say how many episodes pass, and where the others are listed."""
    line = f"{episodes_that_pass(passing, passing + failing)}."
    return f"{line} {listed} says why the others fail." if failing else line


class AnsweredClip(Protocol):
    @property
    def episode(self) -> int | str: ...
    @property
    def final_answer(self) -> str | None: ...


@dataclass(frozen=True)
class FailedEpisode:
    episode: str
    clips: int | None
    passing: int | None
    undecided: int | None
    reason: str


def judge_episodes(
    decisions: Iterable[AnsweredClip],
    left_out: Iterable[LeftOut],
    passing: Collection[str],
    min_share: float,
) -> tuple[list[str], list[FailedEpisode]]:
    """Sort episodes into those that pass and those that fail. A clip with no final answer is not good."""
    answers: dict[str, Counter[str | None]] = defaultdict(Counter)
    for clip in decisions:
        answers[str(clip.episode)][clip.final_answer] += 1
    failed = {
        str(gap.episode): FailedEpisode(str(gap.episode), None, None, None, gap.reason) for gap in left_out
    }
    for episode, given in answers.items():
        good, clips = sum(given[answer] for answer in passing), given.total()
        if good < fewest_good(clips, min_share) and episode not in failed:
            reason = f"{good} of {clips} clips are {' or '.join(passing)}"
            if given[None]:
                reason += f"; {given[None]} were escalated and have no final answer"
            failed[episode] = FailedEpisode(episode, clips, good, given[None], reason)
    return [episode for episode in answers if episode not in failed], list(failed.values())
