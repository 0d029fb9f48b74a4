"""Reads a written export as any dataset is read, and compares it with its source."""

import hashlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import DataRows, as_numbers
from referee_lab.footage.export.columns import RENUMBERED, Feature, is_numeric
from referee_lab.footage.export.metadata import read_notes, tasks_table
from referee_lab.footage.export.pictures import VideoFrames, frame_checksum, image_bytes
from referee_lab.footage.export.plan import Plan


def differences(source: Catalogue, export: Catalogue, plan: Plan) -> Iterator[str]:
    """Name each column, task, camera and file of the export that is not as in the source.

    Video is compared by each episode's first and last frame: the packets between them are copies.
    """
    if not tasks_table(export.source).equals(tasks_table(source.source)):
        yield "the tasks"
    yield from _in_rows(source, export, plan)
    yield from _in_videos(export, plan)
    for path, copy in plan.copied.items():
        with source.source.open(path) as original, export.source.open(copy) as written:
            if _sha256(original) != _sha256(written):
                yield path


def _in_rows(source: Catalogue, export: Catalogue, plan: Plan) -> Iterator[str]:
    source_rows, export_rows, notes = DataRows(source, plan.data_files), DataRows(export), read_notes(export)
    for number, kept in enumerate(plan.episodes):
        before = source_rows.of(kept.episode).slice(kept.frames.start, len(kept.frames))
        after = export_rows.of(number)
        for name, feature in plan.features.items():
            is_compared = (
                name in before.column_names and name not in RENUMBERED and feature["dtype"] != "video"
            )
            if is_compared and not _is_same(before[name], after[name], feature):
                yield f"{name} of episode {kept.episode}"
        yield from (f"{name} of episode {kept.episode}" for name in kept.notes if name not in notes[number])


def _is_same(before: pa.ChunkedArray, after: pa.ChunkedArray, feature: Feature) -> bool:
    if is_numeric(feature):
        return np.array_equal(as_numbers(before), as_numbers(after), equal_nan=True)
    if feature["dtype"] == "image":
        return [*map(image_bytes, before.to_pylist())] == [*map(image_bytes, after.to_pylist())]
    if feature["dtype"] == "string":
        return bool(np.ravel(before.to_pylist()).tolist() == after.to_pylist())
    return len(before) == len(after)  # A trim moves the times of language annotations.


def _in_videos(export: Catalogue, plan: Plan) -> Iterator[str]:
    with VideoFrames(export) as frames:
        for camera in plan.episodes[0].views:
            for kept, view in zip(plan.episodes, export.episodes(camera), strict=True):
                frames.reader(view.file).timeline(view)  # It objects to a file with too few frames.
                ends = frames.decoded(view, [0, len(kept.frames) - 1])
                if view.problem or list(map(frame_checksum, ends)) != kept.ends[camera]:
                    yield f"{camera} of episode {kept.episode}"


def _sha256(file: BinaryIO) -> bytes:
    checksum = hashlib.sha256()
    while block := file.read(1 << 20):
        checksum.update(block)
    return checksum.digest()
