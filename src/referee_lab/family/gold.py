"""Gold: a clip is easy if every repeat was right, and hard otherwise."""

from collections import Counter
from collections.abc import Iterable
from importlib.resources.abc import Traversable

from referee_lab.errors import UserError
from referee_lab.family.questions import EASY, HARD
from referee_lab.family.runs import Run, by_clip
from referee_lab.files import Row, read_csv

GOLD_COLUMNS = ["id", "gold", "repeats", "correct", "unparsed"]


def derive_gold(runs: Iterable[Run]) -> list[Row]:
    """A clip with a failed call gets none: that call might have gone either way."""
    return [
        {
            "id": clip,
            "gold": EASY if all(run.correct for run in repeats) else HARD,
            "repeats": len(repeats),
            "correct": sum(bool(run.correct) for run in repeats),
            "unparsed": sum(run.answer is None for run in repeats),
        }
        for clip, repeats in by_clip(runs).items()
        if all(run.error is None for run in repeats)
    ]


def lost_clips(runs: Iterable[Run]) -> dict[str, str]:
    return {run.id: run.error for run in runs if run.error is not None}


def check_losses(lost: dict[str, str], clips: int, max_lost: float) -> None:
    if len(lost) > max_lost * clips or len(lost) == clips:
        cause = Counter(lost.values()).most_common(1)[0][0]
        raise UserError(
            f"calls failed for {len(lost)} of {clips} clips, and referee.max_lost allows {max_lost:.0%}. "
            f"The commonest cause: {cause.rstrip('.')}. Put that right and run the same command again: "
            "only the failed calls are repeated."
        )


def read_gold(path: Traversable) -> dict[str, str]:
    return {row["id"]: row["gold"] for row in read_csv(path)}
