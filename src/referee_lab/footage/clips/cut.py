"""Cuts one clip from one episode. Each cut is cached under its video's content and its settings."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Clips
from referee_lab.footage.clips.clip import Clip, Cut
from referee_lab.footage.clips.cut_cache import CutCache
from referee_lab.footage.clips.gripper import (
    SURVEY_FRAMES,
    SURVEY_SIDE,
    Box,
    Gripper,
    choose_windows,
    find_gripper,
)
from referee_lab.footage.clips.keyframes import encode_keyframe
from referee_lab.footage.clips.losses import Losses
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.failures import (
    DamagedStretchError,
    NoGripperError,
    OutsideEpisodeError,
    UnusableEpisodeError,
)
from referee_lab.footage.video.decoder import Decoder, at_one_size, require_usable
from referee_lab.footage.video.timeline import ROUNDING, FrameTimes, frames_between, spread, tiles
from referee_lab.storage.files import code_digest, digest, sha256

# How far from the middle, as a share of the clip. A frame further out often shows another answer.
_SYNC_FRAME_REACH = 1 / 8
_SPANS_TRIED = 4
_FOOTAGE = Path(__file__).parents[1]


class Cutter:
    """Cuts clips through the cache, and keeps account of the footage that gives none.

    Its methods return no cut where a stretch is damaged, and None where the whole episode is of no use.
    """

    def __init__(self, source: Source, decoder: Decoder, settings: Clips, cache: Path) -> None:
        self.settings, self.losses = settings, Losses()
        self._source, self._decoder, self._cache = source, decoder, CutCache(cache)
        code = [code_digest(_FOOTAGE / package) for package in ("clips", "video")]
        self._recipe = digest(code, settings.model_dump(exclude={"count", "seed"}))
        self._timeline = lru_cache(256)(self._read_timeline)
        self._gripper = lru_cache(2048)(self._survey)
        # Worked out for each clip, these would make a long episode take quadratic time.
        self._tiles = lru_cache(256)(lambda episode: tiles(self._timeline(episode).times, settings.seconds))
        self._shuffled_tiles = lru_cache(256)(self._shuffle_tiles)

    def tile_order(self, episode: Episode) -> list[int]:
        """List the numbers of the episode's back-to-back clips, in a seeded order."""
        return self.losses.attempt(episode, "tiles", lambda: self._shuffled_tiles(episode)) or []

    def tile(self, episode: Episode, number: int) -> list[Cut] | None:
        """Cut one of the episode's back-to-back clips."""
        return self._cached(
            episode, ("tile", number), lambda: [self._uncropped(episode, self._tiles(episode)[number])]
        )

    def constructed(self, episode: Episode, turn: int) -> list[Cut] | None:
        """Cut a "yes" clip and a "no" clip of the same frames and size, if the gripper stands out."""
        what = ("constructed", self.settings.seed, turn)
        return self._cached(episode, what, lambda: self._construct(episode, turn))

    def between(
        self, episode: Episode, start: float | None, end: float | None, from_first_frame: bool = False
    ) -> list[Cut] | None:
        """Cut the clip between two times, which are a player's unless they count `from_first_frame`."""

        def cut() -> list[Cut]:
            times, lead_in = self._timeline(episode)
            if not from_first_frame:
                times = times + lead_in
            # People round the end of a video up to the next second.
            if (start or 0) >= times[-1] or (end or 0) > times[-1] + 1:
                raise OutsideEpisodeError(f"episode {episode.episode} is only {times[-1]:.2f} s long")
            if end and end <= times[0]:
                raise OutsideEpisodeError(f"episode {episode.episode} has no picture before {times[0]:g} s")
            return [self._uncropped(episode, frames_between(times, start or 0, end or math.inf))]

        return self._cached(episode, ("between", start, end, from_first_frame), cut)

    def whole(self, episode: Episode) -> list[Cut] | None:
        """Cut the episode as one clip, whose keyframes include its first frame and its last."""

        def cut() -> list[Cut]:
            span = range(len(self._timeline(episode).times) - 1)
            return [self._uncropped(episode, span, spread(span, max(2, self.settings.keyframes)))]

        return self._cached(episode, ("whole",), cut)

    def work(self, episode: Episode) -> int:
        """Estimate the time that all its clips take, in frames or else in bytes."""
        if episode.length or not self._source.exists(episode.file):
            return episode.length or 1
        path = self._source.on_disk(episode.file)
        return 1 + (path.stat().st_size if path else 0)

    def _cached(self, episode: Episode, what: object, cut: Callable[[], list[Cut]]) -> list[Cut] | None:
        return self.losses.attempt(episode, what, lambda: self._cache.cuts(self._key(episode, what), cut))

    def _key(self, episode: Episode, what: object) -> str:
        require_usable(self._source, episode)
        return digest(self._recipe, repr(episode), self._source.content_hash(episode.file), what)

    def _rng(self, episode: Episode, *more: int) -> np.random.Generator:
        return np.random.default_rng(int(digest(self.settings.seed, episode.episode, more), 16))

    def _read_timeline(self, episode: Episode) -> FrameTimes:
        timeline = self._decoder.timeline(episode)
        return timeline if self.settings.clock == "player" else FrameTimes(timeline.times)

    def _seconds(self, episode: Episode, span: range) -> tuple[float, float]:
        times, lead_in = self._timeline(episode)
        return round(float(times[span.start]) + lead_in, 3), round(float(times[span.stop]) + lead_in, 3)

    def _shuffle_tiles(self, episode: Episode) -> list[int]:
        count = self._cache.count(self._key(episode, "tiles"), lambda: len(self._tiles(episode)))
        return list(map(int, self._rng(episode).permutation(count)))

    def _survey(self, episode: Episode) -> Gripper:
        """Find the gripper in frames from all over the episode, of which a quarter may be damaged."""
        indices = spread(range(len(self._timeline(episode).times) - 1), SURVEY_FRAMES)
        frames, failures = [], 0
        for index in indices:
            try:
                frames += self._decoder.frames(episode, [index], SURVEY_SIDE)
            except UnusableEpisodeError:
                if (failures := failures + 1) > len(indices) // 4:
                    raise
        return find_gripper(at_one_size(frames))

    def _keyframe_indices(self, episode: Episode, span: range) -> list[int]:
        if self.settings.sync_frames:
            middle, reach = len(span) // 2, int(len(span) * _SYNC_FRAME_REACH)
            near_the_middle = span[middle - reach : middle + reach + 1]
            with suppress(UnusableEpisodeError):  # Decoding the clip then says what is wrong.
                if (index := self._decoder.sync_frame(episode, near_the_middle)) is not None:
                    return [index]
        return spread(span, self.settings.keyframes)

    def _frames(
        self, episode: Episode, span: range, indices: list[int], max_side: int | None
    ) -> list[NDArray[np.uint8]]:
        try:
            return self._decoder.frames(episode, indices, max_side)
        except UnusableEpisodeError as error:
            raise DamagedStretchError(str(error), *self._seconds(episode, span)) from None

    def _construct(self, episode: Episode, turn: int) -> list[Cut]:
        times, seconds, count = self._timeline(episode).times, self.settings.seconds, self.settings.keyframes
        if times[-1] < seconds - ROUNDING or len(times) <= count:
            raise NoGripperError(f"at {times[-1]:.1f} s, it is shorter than a clip")
        gripper, rng = self._gripper(episode), self._rng(episode, turn)
        length = max(count, int(np.searchsorted(times, seconds - ROUNDING)))
        firsts = self._rng(episode).permutation(np.arange(0, len(times) - length, length))
        for attempt in range(_SPANS_TRIED):
            # Clips overlap only once the episode has no fresh span left.
            fresh = attempt == 0 and turn < len(firsts)
            first = int(firsts[turn] if fresh else rng.integers(len(times) - length))
            span = range(first, first + length)
            indices = self._keyframe_indices(episode, span)
            frames = self._frames(episode, span, indices, None)
            if windows := choose_windows(gripper, frames, rng):
                yes, no = (
                    self._clip(episode, span, indices, frames, box) for box in (windows.yes, windows.no)
                )
                return [
                    (replace(yes[0], answer="yes", gripper_share=windows.gripper_share), yes[1]),
                    (replace(no[0], answer="no", gripper_share=0.0), no[1]),
                ]
        return []

    def _uncropped(self, episode: Episode, span: range, indices: list[int] | None = None) -> Cut:
        indices = indices or self._keyframe_indices(episode, span)
        frames = self._frames(episode, span, indices, self.settings.max_side)
        return self._clip(episode, span, indices, frames, None)

    def _clip(
        self,
        episode: Episode,
        span: range,
        indices: list[int],
        frames: Sequence[NDArray[np.uint8]],
        box: Box | None,
    ) -> Cut:
        crop = _in_pixels(box, *frames[0].shape[:2]) if box else None
        keyframes = [encode_keyframe(frame, crop, self.settings.max_side) for frame in frames]
        times, lead_in = self._timeline(episode)
        start, end = self._seconds(episode, span)
        clip = Clip(
            id="c" + digest(episode.episode, episode.camera, indices, crop)[:15],
            episode=episode.episode,
            camera=episode.camera,
            start=start,
            end=end,
            frame_indices=indices,
            crop=list(crop) if crop else None,
            sha256=[sha256(keyframe.jpeg) for keyframe in keyframes],
            sizes=[len(keyframe.jpeg) for keyframe in keyframes],
            brightness=round(sum(keyframe.brightness for keyframe in keyframes) / len(keyframes), 2),
            sharpness=round(sum(keyframe.sharpness for keyframe in keyframes) / len(keyframes), 3),
            episode_seconds=round(float(times[-1]), 3),
            episode_clips=len(self._tiles(episode)),
            source_file=episode.file,
            source_hash=self._source.content_hash(episode.file),
            task=episode.task,
            first_frame=span[0],
            last_frame=span[-1],
            lead_in=lead_in,
        )
        return clip, [keyframe.jpeg for keyframe in keyframes]


def _in_pixels(box: Box, height: int, width: int) -> tuple[int, int, int, int]:
    """Convert a box to pixels. Its size is rounded apart from its place, to be the same for both classes."""
    across, down = round(round(box[2] - box[0], 9) * width), round(round(box[3] - box[1], 9) * height)
    left, top = min(round(box[0] * width), width - across), min(round(box[1] * height), height - down)
    return left, top, left + across, top + down
