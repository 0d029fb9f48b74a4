"""Which episodes pass, from the decisions and any answers that were given on review."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.footage.clips import LeftOut
from referee_lab.footage.labels import Label
from referee_lab.routing.decisions import Decision


@dataclass(frozen=True)
class FailedEpisode:
    episode: str
    clips: int | None
    passing: int | None
    undecided: int | None
    reason: str


def reviewed_answers(
    path: Path, labels: Iterable[Label], decisions: Sequence[Decision]
) -> dict[tuple[str, float], str]:
    routed, answers = {(str(one.episode), one.start) for one in decisions}, {}
    for label in labels:
        if (clip := (str(label.episode.episode), round(label.start or 0.0, 3))) not in routed:
            raise UserError(
                f"{path}, row {label.row}: no routed clip starts there. Use the download of review.html."
            )
        answers[clip] = label.answer
    return answers


def judge_episodes(
    decisions: Iterable[Decision],
    reviewed: Mapping[tuple[str, float], str],
    left_out: Iterable[LeftOut],
    passing: Collection[str],
    min_share: float,
) -> tuple[list[str], list[FailedEpisode]]:
    """The episodes that pass, and those that fail. A clip with no final answer does not pass."""
    answers: dict[str, Counter[str | None]] = defaultdict(Counter)
    for one in decisions:
        answers[str(one.episode)][reviewed.get((str(one.episode), one.start), one.final_answer)] += 1
    failed = {str(x.episode): FailedEpisode(str(x.episode), None, None, None, x.reason) for x in left_out}
    for episode, given in answers.items():
        good, clips = sum(given[answer] for answer in passing), given.total()
        if good < min_share * clips - 1e-9 and episode not in failed:
            reason = f"{good} of {clips} clips are {' or '.join(passing)}"
            if given[None]:
                reason += f"; {given[None]} were escalated and have no final answer"
            failed[episode] = FailedEpisode(episode, clips, good, given[None], reason)
    return [episode for episode in answers if episode not in failed], list(failed.values())
