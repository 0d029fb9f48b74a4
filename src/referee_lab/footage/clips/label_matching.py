"""The one matcher of rows to clips. A row covers each clip whose middle lies in its span."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.labels.read import ROUNDED_UP_SECONDS, Label, disagreement, require_inside

log = logging.getLogger(__name__)
Place = tuple[int | str, str, float, float]
"""A clip's episode, camera, start and end."""
# A span typed in whole seconds starts up to a frame before its clip does.
_SLACK_SECONDS = 0.1


class _Span(NamedTuple):
    middle: float
    start: float
    end: float
    position: int


class ClipIndex:
    """Finds the clips that labels answer. A position is a clip's place in the order given."""

    def __init__(self, clips: Sequence[Clip], places: Iterable[Place] | None = None) -> None:
        """Index the clips by episode and time. Given their `places`, it reads few of the clips themselves."""
        self._clip = cache(clips.__getitem__)
        places = places or ((clip.episode, clip.camera, clip.start, clip.end) for clip in clips)
        self._episodes: dict[tuple[str, str], list[_Span]] = defaultdict(list)
        for position, (episode, camera, start, end) in enumerate(places):
            # Rounded, so that a span typed to start at a clip's middle holds it.
            self._episodes[str(episode), camera].append(
                _Span(round((start + end) / 2, 9), start, end, position)
            )
        for own in self._episodes.values():
            own.sort()

    def covered(self, path: Path, labels: Iterable[Label]) -> dict[int, Label]:
        """Give each clip the row that covers it, as in a judge's file."""
        found: dict[int, Label] = {}
        for label in map(self._on_players_clock, labels):
            self._require_inside(path, label)
            for clip in self._covered_by(label):
                self._add(path, found, clip.position, label)
        return found

    def listed(self, path: Path, labels: Iterable[Label], advice: str) -> dict[int, Label]:
        """Give each clip the row that has its span, in a file that we wrote with a row for each clip.

        A row that has no clip's span was changed by mistake, and is refused with the `advice`.
        """
        found: dict[int, Label] = {}
        without_clips = []
        for label in labels:
            if (position := self.same_span(label, start_is_enough=True)) is not None:
                self._add(path, found, position, label)
            elif self._clips_of(label):
                raise UserError(
                    f"{path}, row {label.row}: no clip of {label.episode.episode} has that start and end. "
                    f"{advice}"
                )
            else:
                without_clips.append(label.row)
        if without_clips:
            log.warning(
                "%s: rows about episodes with no clip here are not used: %d, from row %d on.",
                path,
                len(without_clips),
                without_clips[0],
            )
        return found

    def same_span(self, label: Label, start_is_enough: bool = False) -> int | None:
        """Return the position of the clip whose span the row gives, to within a frame or so."""
        label = self._on_players_clock(label)
        for clip in self._covered_by(label):
            slack = min(_SLACK_SECONDS, (clip.end - clip.start) / 4)
            is_last = clip is self._clips_of(label)[-1]
            if label.end is None:
                ends_alike = (start_is_enough and label.has_start) or (
                    is_last and self._ends_its_episode(clip)
                )
            else:
                ends_alike = -slack <= label.end - clip.end <= (ROUNDED_UP_SECONDS if is_last else slack)
            if ends_alike and abs(clip.start - (label.start or 0)) <= slack:
                return clip.position
        return None

    def _clips_of(self, label: Label) -> list[_Span]:
        return self._episodes.get((str(label.episode.episode), label.episode.camera), [])

    def _on_players_clock(self, label: Label) -> Label:
        """Allow for a picture that begins after its sound."""
        if not (clips := self._clips_of(label)) or not (lead_in := self._clip(clips[0].position).lead_in):
            return label
        if not label.from_first_frame:
            return replace(label, start=max(label.start or 0, lead_in))
        return replace(label, start=(label.start or 0) + lead_in, end=label.end and label.end + lead_in)

    def _covered_by(self, label: Label) -> list[_Span]:
        clips = self._clips_of(label)
        first, stop = (bisect_left(clips, (edge,)) for edge in (label.start or 0, label.end or math.inf))
        return clips[first:stop]

    def _length(self, last: _Span) -> float:
        """Return when the episode ends, which is after its last clip if some gave no clips."""
        clip = self._clip(last.position)
        return max(last.end, clip.lead_in + clip.episode_seconds)

    def _ends_its_episode(self, last: _Span) -> bool:
        return self._length(last) - last.end <= _SLACK_SECONDS

    def _require_inside(self, path: Path, label: Label) -> None:
        clips = self._clips_of(label)
        if clips and max(label.start or 0, label.end or 0) >= clips[-1].end:
            require_inside(path, label, self._length(clips[-1]))

    def _add(self, path: Path, found: dict[int, Label], position: int, label: Label) -> None:
        if (earlier := found.setdefault(position, label)).answer != label.answer:
            clip = self._clip(position)
            where = f"the clip at {(clip.start + clip.end) / 2:g} s of {clip.episode}"
            raise disagreement(path, earlier, label, where)
