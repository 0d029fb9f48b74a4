"""Decides how each column of the data files is carried over, and carries an episode's rows over."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from referee_lab.footage.datasets.rows import as_numbers
from referee_lab.footage.export.pictures import image_bytes
from referee_lab.footage.quality.row_facts import NUMBERING

Feature = dict[str, Any]
RENUMBERED: dict[str, Feature] = {
    name: {"dtype": "float32" if name == "timestamp" else "int64", "shape": [1], "names": None}
    for name in NUMBERING
}
SOURCE_TIMESTAMP = "source_timestamp"
_TIMED_LANGUAGE = "language_persistent"
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def is_numeric(feature: Feature) -> bool:
    """Tell whether a feature holds numbers, and so has statistics by dimension."""
    return str(feature["dtype"]).startswith(("float", "int", "uint", "bool"))


def feature_of(column: pa.ChunkedArray, declared: Feature | None) -> Feature | None:
    """Return the feature under which lerobot reads a column rightly, or None if there is none."""
    if declared and declared.get("dtype") in ("image", "language"):
        return declared
    values = np.array(column[0].as_py(), dtype=object)
    first = next(values.flat, None)
    shape = list(values.shape) or [1]
    if isinstance(first, str) or (first is None and declared and declared.get("dtype") == "string"):
        return {"names": None, **(declared or {}), "dtype": "string", "shape": [1]} if shape == [1] else None
    if not isinstance(first, int | float):
        return None
    if declared and is_numeric(declared):
        return declared if list(declared.get("shape", [])) == shape else declared | {"shape": shape}
    item = column.type
    while pa.types.is_nested(item):
        item = item.value_type
    return {"dtype": np.dtype(item.to_pandas_dtype()).name, "shape": shape, "names": None}


def carried_rows(
    rows: pa.Table, frames: range, features: Mapping[str, Feature], fps: float
) -> dict[str, Any]:
    """Take the kept rows of the features' columns, in the form that lerobot reads. No value changes."""
    kept, columns = rows.slice(frames.start, len(frames)), {}
    for name, feature in features.items():
        if feature["dtype"] == "video" or name in RENUMBERED:
            continue
        if name == SOURCE_TIMESTAMP and name not in kept.column_names:
            has_times = "timestamp" in kept.column_names
            columns[name] = as_numbers(kept["timestamp"]) if has_times else np.array(frames) / fps
            continue
        column = kept[name]
        if feature["dtype"] == "image":
            column = pa.array([{"bytes": image_bytes(cell)} for cell in column.to_pylist()], _IMAGE)
        elif name == _TIMED_LANGUAGE:
            column = _shifted_language(column, frames.start / fps)
        elif feature["dtype"] != "language" and feature["shape"] == [1] and pa.types.is_nested(column.type):
            column = pc.list_flatten(column)
        columns[name] = column.cast(pa.int64()) if name == "task_index" else column
    return columns


def _shifted_language(column: pa.ChunkedArray, seconds: float) -> Any:
    """Count each annotation's time from the new first frame. One that began earlier gets a time below 0."""
    if not seconds:
        return column
    lists = column.combine_chunks()
    notes = lists.flatten()
    parts = [
        pc.subtract(part, pa.scalar(seconds, part.type)) if field.name == "timestamp" else part
        for field, part in zip(notes.type, notes.flatten(), strict=True)
    ]
    offsets = pc.subtract(lists.offsets, lists.offsets[0])
    shifted = pa.StructArray.from_arrays(parts, fields=list(notes.type))
    return pa.ListArray.from_arrays(offsets, shifted, type=lists.type, mask=lists.is_null())


def numbering(episode: int, first_index: int, length: int, fps: float) -> dict[str, Any]:
    """Make the columns that count frames and episodes."""
    frames = np.arange(length)
    return {
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full(length, episode),
        "index": first_index + frames,
    }
