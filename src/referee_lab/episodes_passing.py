"""Which episodes pass, from the final answers of their clips."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from referee_lab.footage.clips.clip import LeftOut
from referee_lab.routing.decision import RouteDecision


@dataclass(frozen=True)
class FailedEpisode:
    episode: str
    clips: int | None
    passing: int | None
    undecided: int | None
    reason: str


def judge_episodes(
    decisions: Iterable[RouteDecision],
    left_out: Iterable[LeftOut],
    passing: Collection[str],
    min_share: float,
) -> tuple[list[str], list[FailedEpisode]]:
    """The episodes that pass, and those that fail. A clip with no final answer does not pass."""
    answers: dict[str, Counter[str | None]] = defaultdict(Counter)
    for one in decisions:
        answers[str(one.episode)][one.final_answer] += 1
    failed = {str(x.episode): FailedEpisode(str(x.episode), None, None, None, x.reason) for x in left_out}
    for episode, given in answers.items():
        good, clips = sum(given[answer] for answer in passing), given.total()
        if good < min_share * clips - 1e-9 and episode not in failed:
            reason = f"{good} of {clips} clips are {' or '.join(passing)}"
            if given[None]:
                reason += f"; {given[None]} were escalated and have no final answer"
            failed[episode] = FailedEpisode(episode, clips, good, given[None], reason)
    return [episode for episode in answers if episode not in failed], list(failed.values())
