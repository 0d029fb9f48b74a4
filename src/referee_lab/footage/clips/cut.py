"""Cutting one clip from one episode. Each cut is cached under its video's content and its settings."""

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from referee_lab.config import Clips
from referee_lab.footage.clips.clip import Clip, Cut
from referee_lab.footage.clips.cut_cache import CutCache
from referee_lab.footage.clips.gripper import (
    SURVEY_FRAMES,
    SURVEY_SIDE,
    Box,
    Gripper,
    NoGripperError,
    choose_windows,
    find_gripper,
)
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.video.decoder import Decoder, UnusableEpisodeError, require_usable
from referee_lab.storage.files import code_digest, digest, sha256

JPEG_QUALITY = 90
# Times are written to the millisecond, and must find the same frames when they are read back.
_ROUNDING = 0.0006
_SPANS_TRIED = 4
Times = NDArray[np.float64]


class OutsideEpisodeError(Exception):
    """The message says how long the episode is."""


class DamagedStretchError(Exception):
    """It costs one clip. Its arguments are the reason, and the clip's start and end."""


def tiles(times: Times, seconds: float) -> list[range]:
    """Back-to-back spans of frames. A tail of under half a clip joins the last one."""
    count = max(1, math.floor(times[-1] / seconds + 0.5))
    edges = np.searchsorted(times[:-1], np.arange(count) * seconds - _ROUNDING).tolist()
    return [range(first, stop) for first, stop in pairwise([*edges, len(times) - 1]) if stop > first]


def frames_between(times: Times, start: float, end: float) -> range:
    """Those that start in the span or, if none does, the one that is on screen."""
    first, stop = np.searchsorted(times[:-1], np.array([start, end]) - _ROUNDING).tolist()
    return range(first if stop > first else max(0, first - 1), max(stop, 1))


def spread(span: range, count: int) -> list[int]:
    """Evenly spaced frames from the first to the last; all of them if the span has too few."""
    if count == 1:
        return [span[len(span) // 2]]
    return sorted({span[round(place * (len(span) - 1) / (count - 1))] for place in range(count)})


def sharpness(grey: NDArray[np.float32]) -> float:
    """The log variance of the Laplacian, which falls with blur."""
    laplacian = 4 * grey[1:-1, 1:-1] - grey[:-2, 1:-1] - grey[2:, 1:-1] - grey[1:-1, :-2] - grey[1:-1, 2:]
    return math.log1p(float(laplacian.var())) if laplacian.size else 0.0


def keyframe_image(pixels: NDArray[np.uint8], crop: Sequence[int] | None, max_side: int) -> Image.Image:
    image = Image.fromarray(pixels[crop[1] : crop[3], crop[0] : crop[2]] if crop else pixels)
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return image


class Cutter:
    def __init__(self, source: Source, decoder: Decoder, settings: Clips, cache: Path) -> None:
        self._source, self._decoder, self._settings = source, decoder, settings
        self._cache = CutCache(cache)
        self._recipe = digest(
            code_digest(Path(__file__).parents[1]), settings.model_dump(exclude={"count", "seed"})
        )
        self._times = lru_cache(256)(decoder.times)
        self._gripper = lru_cache(2048)(self._survey)
        # Worked out for each clip, these would make a long episode take quadratic time.
        self._tiles = lru_cache(256)(lambda episode: tiles(self._times(episode), settings.seconds))
        self.tile_order = lru_cache(256)(self._tile_order)

    def constructed(self, episode: Episode, turn: int) -> list[Cut]:
        """A "yes" clip and a "no" clip of the same frames and size, or nothing."""
        key = self._key(episode, "constructed", self._settings.seed, turn)
        return self._cache.cuts(key, lambda: self._construct(episode, turn))

    def tile(self, episode: Episode, number: int) -> list[Cut]:
        key = self._key(episode, "tile", number)
        return self._cache.cuts(key, lambda: [self._uncropped(episode, self._tiles(episode)[number])])

    def _tile_order(self, episode: Episode) -> list[int]:
        """The numbers of the episode's back-to-back clips, in a seeded order."""
        count = self._cache.count(self._key(episode, "tiles"), lambda: len(self._tiles(episode)))
        return list(map(int, self._rng(episode).permutation(count)))

    def work(self, episode: Episode) -> int:
        """Roughly in proportion to the time that all its clips take."""
        if episode.length or not self._source.exists(episode.file):
            return episode.length or 1
        path = self._source.on_disk(episode.file)
        return 1 + (path.stat().st_size if path else 0)

    def between(self, episode: Episode, start: float | None, end: float | None) -> list[Cut]:
        def cut() -> list[Cut]:
            times = self._times(episode)
            # People round the end of a video up to the next second.
            if (start or 0) >= times[-1] or (end or 0) > times[-1] + 1:
                raise OutsideEpisodeError(f"episode {episode.episode} is only {times[-1]:.2f} s long")
            return [self._uncropped(episode, frames_between(times, start or 0, end or math.inf))]

        return self._cache.cuts(self._key(episode, "between", start, end), cut)

    def whole(self, episode: Episode) -> list[Cut]:
        def cut() -> list[Cut]:
            span = range(len(self._times(episode)) - 1)
            return [self._uncropped(episode, span, max(2, self._settings.keyframes))]

        return self._cache.cuts(self._key(episode, "whole"), cut)

    def _key(self, episode: Episode, *what: object) -> str:
        require_usable(self._source, episode)
        return digest(self._recipe, repr(episode), self._source.content_hash(episode.file), what)

    def _rng(self, episode: Episode, *more: int) -> np.random.Generator:
        return np.random.default_rng(int(digest(self._settings.seed, episode.episode, more), 16))

    def _survey(self, episode: Episode) -> Gripper:
        indices, frames, failures = spread(range(len(self._times(episode)) - 1), SURVEY_FRAMES), [], 0
        for index in indices:
            try:
                frames += self._decoder.frames(episode, [index], SURVEY_SIDE)
            except UnusableEpisodeError:
                if (failures := failures + 1) > len(indices) // 4:
                    raise
        if len({frame.shape for frame in frames}) > 1:
            raise UnusableEpisodeError(f"{episode.file} changes its frame size midway")
        return find_gripper(frames)

    def _frames(
        self, episode: Episode, span: range, indices: list[int], max_side: int | None
    ) -> list[NDArray[np.uint8]]:
        try:
            return self._decoder.frames(episode, indices, max_side)
        except UnusableEpisodeError as error:
            start, end = (round(float(self._times(episode)[edge]), 3) for edge in (span.start, span.stop))
            raise DamagedStretchError(str(error), start, end) from None

    def _construct(self, episode: Episode, turn: int) -> list[Cut]:
        times, seconds, count = self._times(episode), self._settings.seconds, self._settings.keyframes
        if times[-1] < seconds - _ROUNDING or len(times) <= count:
            raise NoGripperError(f"at {times[-1]:.1f} s, it is shorter than a clip")
        gripper, rng = self._gripper(episode), self._rng(episode, turn)
        length = max(count, int(np.searchsorted(times, seconds - _ROUNDING)))
        firsts = self._rng(episode).permutation(np.arange(0, len(times) - length, length))
        for attempt in range(_SPANS_TRIED):
            # Clips overlap only once the episode has no fresh span left.
            fresh = attempt == 0 and turn < len(firsts)
            first = int(firsts[turn] if fresh else rng.integers(len(times) - length))
            span = range(first, first + length)
            frames = self._frames(episode, span, spread(span, count), None)
            if windows := choose_windows(gripper, frames, rng):
                yes, no = (
                    self._clip(episode, span, spread(span, count), frames, box)
                    for box in (windows.yes, windows.no)
                )
                return [
                    (replace(yes[0], answer="yes", gripper_share=windows.gripper_share), yes[1]),
                    (replace(no[0], answer="no", gripper_share=0.0), no[1]),
                ]
        return []

    def _uncropped(self, episode: Episode, span: range, keyframes: int | None = None) -> Cut:
        indices = spread(span, keyframes or self._settings.keyframes)
        return self._clip(
            episode, span, indices, self._frames(episode, span, indices, self._settings.max_side), None
        )

    def _clip(
        self,
        episode: Episode,
        span: range,
        indices: list[int],
        pixels: Sequence[NDArray[np.uint8]],
        box: Box | None,
    ) -> Cut:
        crop = _in_pixels(box, *pixels[0].shape[:2]) if box else None
        frames, brightness, sharp = [], [], []
        for array in pixels:
            image = keyframe_image(array, crop, self._settings.max_side)
            image.save(buffer := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
            frames.append(buffer.getvalue())
            grey = np.asarray(image.convert("L"), dtype=np.float32)
            brightness.append(float(grey.mean()))
            sharp.append(sharpness(grey))
        times = self._times(episode)
        clip = Clip(
            id="c" + digest(episode.episode, episode.camera, indices, crop)[:15],
            episode=episode.episode,
            camera=episode.camera,
            start=round(float(times[span.start]), 3),
            end=round(float(times[span.stop]), 3),
            frame_indices=indices,
            crop=list(crop) if crop else None,
            sha256=[sha256(frame) for frame in frames],
            sizes=[len(frame) for frame in frames],
            brightness=round(sum(brightness) / len(frames), 2),
            sharpness=round(sum(sharp) / len(frames), 3),
            episode_seconds=round(float(times[-1]), 3),
            episode_clips=len(self._tiles(episode)),
            source_file=episode.file,
            source_hash=self._source.content_hash(episode.file),
            task=episode.task,
            first_frame=span[0],
            last_frame=span[-1],
        )
        return clip, frames


def _in_pixels(box: Box, height: int, width: int) -> tuple[int, int, int, int]:
    """The size is rounded apart from the place, so that it is the same for both classes."""
    across, down = round(round(box[2] - box[0], 9) * width), round(round(box[3] - box[1], 9) * height)
    left, top = min(round(box[0] * width), width - across), min(round(box[1] * height), height - down)
    return left, top, left + across, top + down
