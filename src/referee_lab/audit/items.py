"""The clips that a check applies to, what is asked of each, and the keys under which answers are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from referee_lab.config import Check
from referee_lab.footage.clips.clip import Clip
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt
from referee_lab.storage.files import digest

KEY_LENGTH = 24


def applies(check: Check, clip: Clip) -> bool:
    """Tell whether a question can be asked of a clip. One that names the task needs a clip that has one."""
    return bool(clip.task) or not check.needs_task


def clips_for(check: Check, clips: Iterable[Clip]) -> Iterator[Clip]:
    """Select the clips that the check applies to. Readings and positions follow this order."""
    return (clip for clip in clips if applies(check, clip))


def prompt_for(check: Check, clip: Clip) -> Prompt:
    """Word a check as the prompt for one clip."""
    return question_prompt(check, clip.task)


def _distinct(hashes: Iterable[str]) -> list[str]:
    """Number the twins among some hashes.

    Were twins to share an answer, drawing one would judge the other.
    """
    met: Counter[str] = Counter()
    keys = []
    for key in hashes:
        keys.append((digest(key, met[key]) if met[key] else key)[:KEY_LENGTH])
        met[key] += 1
    return keys


def question_keys(checks: Sequence[Check]) -> dict[str, str]:
    """Return each check's key in the ledger. Its name is no part of it: a renamed check keeps its answers."""
    by_camera = sorted(checks, key=lambda check: check.camera or "")
    hashes = (digest(check.text, check.guidance, sorted(check.answers), check.per) for check in by_camera)
    return dict(zip((check.name for check in by_camera), _distinct(hashes), strict=True))


@dataclass(frozen=True)
class Items:
    """One check's clips, column by column: all that is known of them without the footage."""

    ids: list[str]
    episodes: list[int | str]
    cameras: list[str]
    starts: list[float]
    ends: list[float]
    contents: list[str]

    @classmethod
    def of(cls, clips: Sequence[Clip], with_task: bool = False) -> "Items":
        """Key each clip by what a judge is shown: its keyframes, its length and perhaps its task."""
        shown = (
            digest(clip.sha256, round(clip.end - clip.start, 3), clip.task if with_task else None)
            for clip in clips
        )
        return cls(
            [clip.id for clip in clips],
            [clip.episode for clip in clips],
            [clip.camera for clip in clips],
            [float(clip.start) for clip in clips],
            [float(clip.end) for clip in clips],
            _distinct(shown),
        )

    def __len__(self) -> int:
        return len(self.ids)
