"""Reads the source, and settles what an export will hold, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import av
import numpy as np
import pyarrow as pa

from referee_lab.config.export import is_dropped
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.rows import UNREADABLE, DataRows
from referee_lab.footage.export import statistics
from referee_lab.footage.export.columns import RENUMBERED, SOURCE_TIMESTAMP, Feature, feature_of
from referee_lab.footage.export.metadata import Notes, other_files, read_notes, trimmed_notes, untrimmable
from referee_lab.footage.export.pictures import Picture, VideoFrames, frame_checksum, table_pictures
from referee_lab.footage.export.statistics import PixelCounts, Statistics
from referee_lab.footage.quality.broken import Structure
from referee_lab.footage.quality.reading import DatasetReading, EpisodeReading, read_dataset
from referee_lab.footage.quality.row_facts import RAGGED, TOLERANCE, first_line
from referee_lab.footage.video.timeline import spread
from referee_lab.messages.progress import progress

SOUND = "sound"
_FRAMES_SAMPLED = 8
_NAMES_SHOWN = 8
Part = tuple[int | str, range | None]
"""An episode of the source, and those of its frames that become one of the export. None is all."""


@dataclass
class KeptEpisode:
    """Holds what is kept of one episode of the source."""

    episode: int
    frames: range
    notes: Notes
    views: dict[str, Episode] = field(default_factory=dict)
    """For each camera that has video."""
    ends: dict[str, list[object]] = field(default_factory=dict)
    """For each such camera, the checksums of the first frame and the last."""
    statistics: dict[str, Statistics] = field(default_factory=dict)
    """For each camera."""


@dataclass
class Plan:
    """Holds all that an export will have, and the episodes that it cannot have, with the reason."""

    features: dict[str, Feature] = field(default_factory=dict)
    episodes: list[KeptEpisode] = field(default_factory=list)
    left_out: dict[int | str, str] = field(default_factory=dict)
    mended: dict[int | str, list[str]] = field(default_factory=dict)
    data_files: dict[int | str, str] = field(default_factory=dict)
    pixels: dict[str, PixelCounts] = field(default_factory=dict)
    """For each camera."""
    copied: dict[str, str] = field(default_factory=dict)
    not_copied: list[str] = field(default_factory=list)


def plan_export(catalogue: Catalogue, parts: Sequence[Part], drop: Sequence[str]) -> Plan:
    """Plan an export of these parts. It leaves out the episodes that an audit calls broken past mending.

    It refuses, by name, whatever could not keep its meaning and matches no pattern in `drop`.
    """
    wanted = {episode for episode, _ in parts}
    _download(catalogue, wanted, drop)
    with VideoFrames(catalogue) as frames, progress("reading", len(parts), "episode") as bar:
        planner = _Planner(read_dataset(catalogue, wanted), drop, frames)
        for episode, span in sorted(parts, key=lambda part: (int(part[0]), part[1].start if part[1] else 0)):
            planner.add(int(episode), span)
            bar.update()
    return planner.plan


def _download(catalogue: Catalogue, wanted: set[int | str], drop: Sequence[str]) -> None:
    """Fetch from the Hub only the files that hold these episodes."""
    if catalogue.source.commit:
        files = {path for episode, path in catalogue.data_files().items() if episode in wanted}
        for camera in (camera for camera in catalogue.cameras() if not is_dropped(camera, drop)):
            files |= {
                view.file for view in catalogue.episodes(camera) if view.episode in wanted and view.file
            }
        catalogue.source.download(sorted(files))


class _Planner:
    def __init__(self, dataset: DatasetReading, drop: Sequence[str], frames: VideoFrames) -> None:
        catalogue = dataset.catalogue
        self._dataset, self._structure, self._drop, self._frames = (
            dataset,
            Structure(dataset, drop),
            drop,
            frames,
        )
        self._declared, self._fps = catalogue.info["features"], catalogue.info["fps"]
        if not dataset.has_rows:
            raise UserError(f"{catalogue.source.name} has no data files to export. Copy its data folder too.")
        self._refuse(
            catalogue.absent_cameras(), "meta/info.json declares these cameras, but they have no video"
        )
        ragged = [name for name, shape in self._structure.shapes.items() if shape == RAGGED]
        self._refuse(ragged, "the rows of these columns differ in length")
        files = other_files(catalogue)
        self._refuse(files.refused, "they go by the source's episodes, which an export numbers anew")
        held = [camera for camera in catalogue.cameras() if not is_dropped(camera, drop)]
        self._cameras = [camera for camera in held if self._declared[camera]["dtype"] == "video"]
        self.plan = Plan(
            features={camera: self._declared[camera] for camera in self._cameras} | RENUMBERED,
            data_files={name: own.data_file for name, own in dataset.episodes.items() if own.data_file},
            pixels={camera: PixelCounts() for camera in held},
            copied={path: copy for path, copy in files.copied.items() if not is_dropped(path, drop)},
            not_copied=files.outside,
        )
        self._rows, self._notes = DataRows(catalogue, self.plan.data_files), read_notes(catalogue)

    def _refuse(self, names: Sequence[str], cause: str) -> None:
        if names := [name for name in names if not is_dropped(name, self._drop)]:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            listed = ", ".join(names[:_NAMES_SHOWN])
            raise UserError(
                f"{self._dataset.catalogue.source.name}: an export cannot keep {listed}{more}: {cause}. "
                "To export without them, list them under export.drop (--drop), where * stands for any text."
            )

    def add(self, episode: int, frames: range | None) -> None:
        """Add a part of an episode to those that are kept or, if it is damaged, leave it out."""
        reading = self._dataset.episodes[episode]
        faults = self._structure.faults(reading)
        if faults and not faults[0].mend:
            self.plan.left_out[episode] = faults[0].reason
            return
        try:
            kept, pictures = self._read(reading, frames)
        except (*UNREADABLE, av.FFmpegError) as error:  # Damage that only decoding shows.
            self.plan.left_out[episode] = f"it cannot be decoded: {first_line(error)}"
            return
        for camera, own in pictures.items():
            pixels = statistics.sampled_pixels(own)
            kept.statistics[camera] = statistics.of_rows(pixels) | {"count": np.array([len(kept.frames)])}
            self.plan.pixels[camera].add(pixels, len(kept.frames))
        self.plan.episodes.append(kept)
        if mends := [
            *(fault.mend for fault in faults if fault.mend),
            *self._structure.harmless_mends(reading),
        ]:
            self.plan.mended[episode] = list(dict.fromkeys(mends))

    def _read(
        self, reading: EpisodeReading, frames: range | None
    ) -> tuple[KeptEpisode, dict[str, list[Picture]]]:
        """Gather what is kept of an episode, and a sample of each camera's pictures."""
        assert reading.rows
        episode, whole = int(reading.episode), range(reading.rows.count)
        frames, pictures = frames or whole, {}
        if not self.plan.episodes:
            self._settle_features(self._rows.of(episode))
        if reading.rows.drift > TOLERANCE and "timestamp" in self._structure.shapes:
            # lerobot finds a frame by `timestamp`, so the recorded times get a column of their own.
            self.plan.features.setdefault(SOURCE_TIMESTAMP, {"dtype": "float64", "shape": [1], "names": None})
        notes = {
            name: value for name, value in self._notes[episode].items() if not is_dropped(name, self._drop)
        }
        if frames != whole:
            self._refuse(
                untrimmable(notes), "these columns of the episodes point at frames that a trim moves"
            )
            notes = trimmed_notes(notes, frames, self._fps)
        kept, indices = KeptEpisode(episode, frames, notes), spread(frames, _FRAMES_SAMPLED)
        for camera in self.plan.pixels.keys() - self._cameras:
            pictures[camera] = table_pictures(self._rows.of(episode, [camera])[camera], indices)
        for camera in self._cameras:
            view = kept.views[camera] = reading.views[camera]
            if reading.videos[camera].has_sound:
                self._refuse([SOUND], f"{view.file} has a track of it, and lerobot reads none")
            sample = list(self._frames.decoded(view, indices))
            pictures[camera] = [self._frames.values(view, frame) for frame in sample]
            kept.ends[camera] = [frame_checksum(sample[0]), frame_checksum(sample[-1])]
        return kept, pictures

    def _settle_features(self, rows: pa.Table) -> None:
        """Take the features from one episode's rows. Those of the others have the same columns and shapes."""
        names = [
            name for name in rows.column_names if name in self._structure.shapes and name not in RENUMBERED
        ]
        features = {
            name: feature_of(rows[name], self._declared.get(name))
            for name in names
            if not is_dropped(name, self._drop)
        }
        self._refuse(
            [name for name in features if not features[name]], "lerobot cannot read columns of their type"
        )
        self.plan.features |= {name: feature for name, feature in features.items() if feature}
