"""The clips that a check applies to, what is asked of each, and the keys under which answers are kept."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from referee_lab.config import Check
from referee_lab.footage.clips.clip import Clip
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt
from referee_lab.storage.files import digest, replacing

KEY_LENGTH = 24


def applies(check: Check, clip: Clip) -> bool:
    return bool(clip.task) or not check.needs_task


def clips_for(check: Check, clips: Iterable[Clip]) -> Iterator[Clip]:
    """Readings and positions follow this order."""
    return (clip for clip in clips if applies(check, clip))


def prompt_for(check: Check, clip: Clip) -> Prompt:
    return question_prompt(check, clip.task, whole_episode=check.per == "episode")


def _distinct(hashes: Iterable[str]) -> list[str]:
    """Twins are numbered. Were they to share an answer, drawing one would judge the other."""
    met: Counter[str] = Counter()
    keys = []
    for key in hashes:
        keys.append((digest(key, met[key]) if met[key] else key)[:KEY_LENGTH])
        met[key] += 1
    return keys


def question_keys(checks: Sequence[Check]) -> dict[str, str]:
    """By the check's name, which is no part of the key: a renamed check keeps its answers."""
    hashes = (digest(check.text, check.guidance, sorted(check.answers), check.per) for check in checks)
    return dict(zip((check.name for check in checks), _distinct(hashes), strict=True))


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
    def of(cls, check: Check, clips: Sequence[Clip]) -> "Items":
        shown = (
            digest(clip.sha256, round(clip.end - clip.start, 3), clip.task if check.needs_task else None)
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


_POOL = TypeAdapter(dict[str, Items])


def write_pool(path: Path, pool: dict[str, Items]) -> None:
    with replacing(path, "wb") as file:
        file.write(_POOL.dump_json(pool))


def read_pool(path: Path) -> dict[str, Items]:
    return _POOL.validate_json(path.read_bytes())
