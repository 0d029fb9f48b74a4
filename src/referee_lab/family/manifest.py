"""A manifest: an eval's clips, in an order that gives nothing away."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NotRequired, TypedDict

from referee_lab.family.study_record import FootageRecord
from referee_lab.footage.clips.clip import Clip
from referee_lab.storage.files import sha256

PROVENANCE = ["label_source", "dataset", "revision", "episode", "camera", "frame_indices", "crop"]
_FAIR_START = 10


class ManifestRow(TypedDict):
    """One clip of an eval."""

    id: str
    answer: str
    frames: list[str]
    sha256: list[str]
    label_source: str
    dataset: str
    revision: str
    episode: int | str
    camera: str
    frame_indices: list[int]
    crop: list[int] | None
    start: float
    end: float
    episode_seconds: float
    gripper_share: float | None
    task: NotRequired[str]
    """The episode's instruction, where the prompt names it."""
    repeats_correct: NotRequired[int]
    p_easy: NotRequired[float | None]
    """These two are in the router eval alone, and in no prompt."""


def manifest_order(answers: Mapping[str, str]) -> list[str]:
    """Shuffle by a hash of the id, with the first ten drawn evenly from the answers for `-n 10`."""
    shuffled = sorted(answers, key=lambda clip: sha256(clip.encode()))
    seen: Counter[str] = Counter()
    turn = {}
    for clip in shuffled:
        turn[clip] = seen[answers[clip]]
        seen[answers[clip]] += 1
    first = set(sorted(shuffled, key=turn.__getitem__)[:_FAIR_START])
    # Shuffled anew, or the rarer answer would gather at the end of the ten.
    return sorted(first, key=lambda clip: sha256(clip.encode())[::-1]) + [
        c for c in shuffled if c not in first
    ]


def frame_paths(clip: Clip) -> list[str]:
    """Name a clip's keyframes, from the manifest's folder."""
    return [f"frames/{clip.id[1:3]}/{clip.id}-{number}.jpg" for number in range(len(clip.sha256))]


def manifest_row(clip: Clip, answer: str, label_source: str, footage: FootageRecord) -> ManifestRow:
    """Describe a clip, with its answer and where it came from."""
    return {
        "id": clip.id,
        "answer": answer,
        "frames": frame_paths(clip),
        "sha256": clip.sha256,
        "label_source": label_source,
        "dataset": footage["dataset"],
        "revision": footage["revision"] or f"sha256:{clip.source_hash}",
        "episode": clip.episode,
        "camera": clip.camera,
        "frame_indices": clip.frame_indices,
        "crop": clip.crop,
        "start": clip.start,
        "end": clip.end,
        "episode_seconds": clip.episode_seconds,
        "gripper_share": clip.gripper_share,
    }


def episodes_of(rows: Iterable[ManifestRow]) -> dict[str, int | str]:
    """Return each row's episode, by clip id."""
    return {row["id"]: row["episode"] for row in rows}
