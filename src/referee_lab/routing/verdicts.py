"""Which episodes pass, from the decisions and any answers that were given on review."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from referee_lab.files import Row

VERDICT_COLUMNS = ["episode", "clips", "passing", "undecided", "reason"]


def judge_episodes(
    decisions: Iterable[Mapping[str, str]],
    reviewed: Mapping[tuple[str, float], str],
    left_out: Iterable[Row],
    passing: Collection[str],
    min_share: float,
) -> tuple[list[str], list[Row]]:
    """The episodes that pass, and a row for each that fails. A clip with no final answer does not pass."""
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    for row in decisions:
        answers[row["episode"]][reviewed.get((row["episode"], float(row["start"])), row["final_answer"])] += 1
    failed = {str(row["episode"]): dict(row) for row in left_out}
    for episode, given in answers.items():
        good, clips = sum(given[answer] for answer in passing), given.total()
        if good < min_share * clips - 1e-9 and episode not in failed:
            reason = f"{good} of {clips} clips are {' or '.join(passing)}"
            if given[""]:
                reason += f"; {given['']} were escalated and have no final answer"
            failed[episode] = dict(
                zip(VERDICT_COLUMNS, (episode, clips, good, given[""], reason), strict=True)
            )
    return [episode for episode in answers if episode not in failed], list(failed.values())
