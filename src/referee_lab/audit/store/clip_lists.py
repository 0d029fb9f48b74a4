"""What an audit keeps of its footage: pool.json, measures.json and timeline.json."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from referee_lab.audit.items import Items
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.footage.clips.clip import Clip
from referee_lab.storage.files import replacing

NOT_COVERED = -1
_Span = tuple[float, float, int, int]


@dataclass(frozen=True)
class Timeline:
    """Every episode's clips in playing order, with all cameras laid over each other.

    `counts` says how many clips each of the `episodes` has. The lists after `sources` have an entry per clip.
    """

    episodes: list[int | str]
    counts: list[int]
    sources: list[str]
    """The hash of each episode's video, by which `only_new` knows it again."""
    starts: list[float]
    ends: list[float]
    first_frames: list[int]
    last_frames: list[int]

    @classmethod
    def of(cls, clips: Iterable[Clip]) -> "Timeline":
        return cls._of_spans(
            (
                clip.episode,
                clip.source_hash,
                (float(clip.start), float(clip.end), clip.first_frame, clip.last_frame),
            )
            for clip in clips
        )

    @classmethod
    def merged(cls, cameras: Sequence["Timeline"]) -> "Timeline":
        """Lay several cameras' clips over each other, by their episode and start."""
        if len(cameras) == 1:
            return cameras[0]
        return cls._of_spans(span for camera in cameras for span in camera._spans())

    def _spans(self) -> Iterable[tuple[int | str, str, _Span]]:
        sources = dict(zip(self.episodes, self.sources, strict=True))
        spans = zip(self.starts, self.ends, self.first_frames, self.last_frames, strict=True)
        for episode, span in zip(self.episode_of_each_clip(), spans, strict=True):
            yield episode, sources[episode], span

    @classmethod
    def _of_spans(cls, clips: Iterable[tuple[int | str, str, _Span]]) -> "Timeline":
        by_start: dict[int | str, dict[float, _Span]] = {}
        sources: dict[int | str, str] = {}
        for episode, source, span in clips:
            sources.setdefault(episode, source)
            by_start.setdefault(episode, {}).setdefault(span[0], span)
        spans = [span for episode in by_start.values() for span in sorted(episode.values())]
        columns: list[list[Any]] = [list(column) for column in zip(*spans, strict=True)]
        return cls(list(by_start), list(map(len, by_start.values())), list(sources.values()), *columns)

    def __len__(self) -> int:
        return len(self.starts)

    def episode_of_each_clip(self) -> Iterable[int | str]:
        return itertools.chain.from_iterable(map(itertools.repeat, self.episodes, self.counts))

    def places_in(self, items: Items, per: str) -> NDArray[np.intp]:
        """Return, for each clip, the position of the item that covers it, or NOT_COVERED."""
        theirs: Iterable[object] = items.episodes
        ours: Iterable[object] = self.episode_of_each_clip()
        if per == "clip":
            theirs, ours = zip(theirs, items.starts, strict=True), zip(ours, self.starts, strict=True)
        positions = {item: position for position, item in enumerate(theirs)}
        return np.array([positions.get(clip, NOT_COVERED) for clip in ours], np.intp)


@dataclass(frozen=True)
class MeasuredClips:
    """One camera's clips, with their values by each measured check's place in `settings.measures`."""

    items: Items
    values: dict[int, list[float]]


@dataclass(frozen=True)
class ClipLists:
    """Every clip of an audit: on the timeline, by question and by measured camera."""

    timeline: Timeline
    pool: Mapping[str, Items]
    """By question."""
    measured: Sequence[MeasuredClips]

    def write(self, folder: AuditFolder) -> None:
        _write(folder.timeline, Timeline, self.timeline)
        _write(folder.pool, dict[str, Items], dict(self.pool))
        _write(folder.measures, list[MeasuredClips], list(self.measured))

    @classmethod
    def read(cls, folder: AuditFolder) -> "ClipLists":
        return cls(read_timeline(folder), read_pool(folder), read_measured(folder))


def _write(path: Path, kind: Any, value: object) -> None:
    with replacing(path, "wb") as file:
        file.write(TypeAdapter(kind).dump_json(value))


def read_pool(folder: AuditFolder) -> dict[str, Items]:
    return TypeAdapter(dict[str, Items]).validate_json(folder.pool.read_bytes())


def read_measured(folder: AuditFolder) -> list[MeasuredClips]:
    """Read the measured clips. Format 1 has none."""
    if not folder.measures.exists():
        return []
    return TypeAdapter(list[MeasuredClips]).validate_json(folder.measures.read_bytes())


def read_timeline(folder: AuditFolder) -> Timeline:
    return TypeAdapter(Timeline).validate_json(folder.timeline.read_bytes())


def audited_items(folder: AuditFolder) -> list[Items]:
    """Read the clips of all the audit's checks, in any format."""
    return [*read_pool(folder).values(), *(camera.items for camera in read_measured(folder))]
