"""Reads the source, and settles what an export will hold, before anything is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import av
import numpy as np
import pyarrow as pa

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.lerobot_metadata import locate_episodes
from referee_lab.footage.datasets.rows import DataRows, as_numbers
from referee_lab.footage.export.columns import RENUMBERED, SOURCE_TIMESTAMP, Feature, feature_of, fits
from referee_lab.footage.export.metadata import Notes, other_files, read_notes, trimmed_notes, untrimmable
from referee_lab.footage.export.pictures import VideoFrames, fingerprint, table_pictures
from referee_lab.footage.export.statistics import Statistics, of_pictures
from referee_lab.footage.export.videos import PacketIndex
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder, require_usable
from referee_lab.footage.video.timeline import spread
from referee_lab.progress import progress

SOUND = "sound"
_FRAMES_SAMPLED = 8
_TIMESTAMP_TOLERANCE = 1e-3
_NAMES_SHOWN = 8


@dataclass
class KeptEpisode:
    """Holds what is kept of one episode of the source."""

    episode: int
    frames: range
    notes: Notes
    views: dict[str, Episode] = field(default_factory=dict)
    """For each camera that has video."""
    ends: dict[str, list[object]] = field(default_factory=dict)
    """For each such camera, the fingerprints of the first frame and the last."""
    statistics: dict[str, Statistics] = field(default_factory=dict)
    """For each camera."""


@dataclass
class Plan:
    """Holds all that an export will have, and the episodes that it cannot have, with the reason."""

    features: dict[str, Feature] = field(default_factory=dict)
    episodes: list[KeptEpisode] = field(default_factory=list)
    left_out: dict[int | str, str] = field(default_factory=dict)
    copied: dict[str, str] = field(default_factory=dict)
    not_copied: list[str] = field(default_factory=list)


def plan_export(catalogue: Catalogue, wanted: Mapping[int, range | None], drop: Sequence[str]) -> Plan:
    """Plan an export of those frames of those episodes, or of all their frames.

    It refuses, by name, whatever could not keep its meaning and matches no pattern in `drop`.
    """
    with Decoder(catalogue.source) as decoder, VideoFrames(catalogue) as frames:
        planner = _Planner(catalogue, drop, decoder, frames)
        with progress("reading", len(wanted), "episode") as bar:
            for episode in sorted(wanted):
                planner.add(episode, wanted[episode])
                bar.update()
    return planner.plan


class _Planner:
    def __init__(
        self, catalogue: Catalogue, drop: Sequence[str], decoder: Decoder, frames: VideoFrames
    ) -> None:
        self._catalogue, self._drop, self._decoder, self._frames = catalogue, drop, decoder, frames
        self._declared, self._fps = catalogue.info["features"], catalogue.info["fps"]
        self._rows, self._notes = DataRows(catalogue), read_notes(catalogue)
        held = [camera for camera in catalogue.cameras() if not self._is_dropped(camera)]
        cameras = [camera for camera in held if self._declared[camera]["dtype"] == "video"]
        self._views = {
            camera: {view.episode: view for view in catalogue.episodes(camera)} for camera in cameras
        }
        self._misfits = {camera: _misfits(catalogue, camera) for camera in cameras}
        self._index = lru_cache(len(cameras) + 1)(lambda kind: PacketIndex(catalogue.source, kind))
        self._columns: list[str] | None = None
        files = other_files(catalogue)
        self._refuse(files.refused, "they go by the source's episodes, which an export numbers anew")
        self.plan = Plan(
            features={camera: self._declared[camera] for camera in cameras} | RENUMBERED,
            copied={path: copy for path, copy in files.copied.items() if not self._is_dropped(path)},
            not_copied=files.outside,
        )

    def _is_dropped(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self._drop)

    def _refuse(self, names: Sequence[str], cause: str) -> None:
        if names := [name for name in names if not self._is_dropped(name)]:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            listed = ", ".join(names[:_NAMES_SHOWN])
            raise UserError(
                f"{self._catalogue.source.name}: an export cannot keep {listed}{more}: "
                f"{cause}. To export without them, list them under export.drop, where * stands for any text."
            )

    def add(self, episode: int, frames: range | None) -> None:
        """Add the episode to those that are kept or, if it is damaged, to those that are left out."""
        camera = None
        try:
            rows = self._rows.of(episode)
            kept = self._with_rows(episode, rows, frames or range(len(rows)))
            for camera in self._views:
                self._add_video(kept, self._views[camera][episode], rows)
        except (UnusableEpisodeError, ValueError, OSError, av.FFmpegError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            self.plan.left_out[episode] = f"{camera or 'its rows'}: {cause}"
        else:
            self.plan.episodes.append(kept)

    def _with_rows(self, episode: int, rows: pa.Table, frames: range) -> KeptEpisode:
        if frames.stop > len(rows):
            raise ValueError(f"there are only {len(rows)}")
        self._check_columns(rows)
        if self._drift(rows) > _TIMESTAMP_TOLERANCE:
            # lerobot finds a frame by `timestamp`, so the recorded times get a column of their own.
            self.plan.features.setdefault(SOURCE_TIMESTAMP, {"dtype": "float64", "shape": [1], "names": None})
        notes = {name: value for name, value in self._notes[episode].items() if not self._is_dropped(name)}
        if len(frames) < len(rows):
            self._refuse(
                untrimmable(notes), "these columns of the episodes point at frames that a trim moves"
            )
            notes = trimmed_notes(notes, frames, self._fps)
        kept = KeptEpisode(episode, frames, notes)
        for name, feature in self.plan.features.items():
            if feature["dtype"] == "image":
                pictures = table_pictures(rows[name], spread(frames, _FRAMES_SAMPLED))
                kept.statistics[name] = of_pictures(pictures, len(frames))
        return kept

    def _check_columns(self, rows: pa.Table) -> None:
        """Take the features from the first episode's rows, and require that the others' fit them."""
        names = [name for name in rows.column_names if name not in RENUMBERED and not self._is_dropped(name)]
        # Some datasets repeat the path of a camera's video in a column of its name.
        names = [name for name in names if self._declared.get(name, {}).get("dtype") != "video"]
        if "task_index" not in names:
            raise ValueError("they have no task_index")
        if self._columns is None:
            features = {name: feature_of(rows[name], self._declared.get(name)) for name in names}
            self._refuse(
                [name for name in names if not features[name]], "lerobot cannot read columns of their type"
            )
            self.plan.features |= {name: feature for name, feature in features.items() if feature}
            self._columns = names
        self._refuse(sorted(set(names) ^ set(self._columns)), "only some episodes have these columns")
        ragged = [name for name in names if not fits(rows[name], self.plan.features[name])]
        self._refuse(ragged, "the rows of these columns differ in length")

    def _drift(self, rows: pa.Table) -> float:
        """Return how far, at most, the rows' timestamps lie from their frames' times."""
        if "timestamp" not in rows.column_names:
            return 0.0
        return float(np.abs(as_numbers(rows["timestamp"]) - np.arange(len(rows)) / self._fps).max())

    def _add_video(self, kept: KeptEpisode, view: Episode, rows: pa.Table) -> None:
        if cause := self._misfits[view.camera].get(view.episode):
            raise ValueError(cause)
        require_usable(self._catalogue.source, view)
        self._decoder.timeline(view)  # In its own process, since a file that is damaged may hang.
        index = self._index(Episode(0, view.camera, view.file, view.layout, fps=view.fps))
        has_more_frames = view.layout == "video" and len(index.frames) > len(rows)
        if view.length != len(rows) or (has_more_frames and self._drift(rows) > 2 / self._fps):
            frames = len(index.frames) if has_more_frames else view.length
            raise ValueError(f"it has {len(rows)} rows but {frames} frames of video")
        if index.has_sound:
            self._refuse([SOUND], f"{view.file} has a track of it, and lerobot reads none")
        index.packets_for(range(view.first_frame + kept.frames.start, view.first_frame + kept.frames.stop))
        sample = list(self._frames.decoded(view, spread(kept.frames, _FRAMES_SAMPLED)))
        pictures = [self._frames.values(view, frame) for frame in sample]
        kept.views[view.camera] = view
        kept.ends[view.camera] = [fingerprint(sample[0]), fingerprint(sample[-1])]
        kept.statistics[view.camera] = of_pictures(pictures, len(kept.frames))


def _misfits(catalogue: Catalogue, camera: str) -> dict[int | str, str]:
    """Find the episodes whose timestamps allow them another number of frames than they have rows."""
    spans = [span for span in locate_episodes(catalogue.source, catalogue.info, camera) if not span.problem]
    # Some datasets give the last frame's time as the end, throughout.
    if all(span.stated == span.length - 1 for span in spans):
        return {}
    return {
        span.episode: f"it has {span.length} rows but {span.stated} frames of video"
        for span in spans
        if span.stated != span.length
    }
