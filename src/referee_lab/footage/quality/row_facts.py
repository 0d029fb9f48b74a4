"""Reads what each episode's rows say by themselves. A data file is read once, and its facts are cached."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import ConfigDict, TypeAdapter

from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import UNREADABLE, DataFile, as_numbers, holds_numbers, item_type
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality.applicable import motion_columns
from referee_lab.footage.quality.signals import Values, summarise
from referee_lab.storage.cache import PackedStore
from referee_lab.storage.files import code_digest, digest

NUMBERING = ("timestamp", "frame_index", "episode_index", "index")
"""The columns that say where a row stands, and that an export writes anew."""
TOLERANCE = 1e-4
"""In seconds: how far from a frame's time lerobot lets a row's timestamp lie."""
RAGGED = "rows of several lengths"
SUCCESS_COLUMN = re.compile(r"(next\.|episode[._]|is_)*success(ful)?")
WHOLE_FILE = -1
"""Stands for the episode in a file that holds just one."""
_CODE = code_digest(Path(__file__).parent)


@dataclass(slots=True)
class RowFacts:
    """Holds what one episode's rows are like. A row is given by its place among them."""

    count: int = 0
    unreadable: str | None = None
    content: str = ""
    """A hash of all but the numbering and the tasks."""
    shapes: dict[str, str] = field(default_factory=dict)
    """What each column holds, in words, such as "7 numbers"."""
    unusable: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    """For each column with a value that is missing or not finite: its first row and dimension, and which."""
    firsts: dict[str, float] = field(default_factory=dict)
    """The first value of each column of the numbering."""
    breaks: dict[str, int] = field(default_factory=dict)
    """For each such column, the first row that does not follow from the one before."""
    drift: float = 0.0
    """How far, at most, a timestamp lies from its frame's time."""
    drift_row: int = 0
    steady_drift: bool = False
    """Whether every timestamp lies equally far."""
    tasks: list[int] = field(default_factory=list)
    successes: dict[str, bool] = field(default_factory=dict)
    """For each column that tells of success, whether it is true at any row."""
    motion: bytes = b""
    """The numbers of `signals.summarise`."""
    standstills: list[tuple[int, int]] = field(default_factory=list)


_STORED = TypeAdapter(
    dict[int, RowFacts], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


class RowReader:
    """Gives the facts of a dataset's data files."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._source, self._fps = catalogue.source, float(catalogue.info["fps"])
        self._shares_files, self._motion = catalogue.version == "v3.0", motion_columns(catalogue)
        features = catalogue.info["features"].items()
        self._images = [name for name, feature in features if feature.get("dtype") == "image"]
        # Some datasets repeat the path of a camera's video in a column of its name.
        self._videos = [name for name, feature in features if feature.get("dtype") == "video"]
        self._recipe = digest(_CODE, self._fps, self._shares_files, self._motion, self._images, self._videos)
        self._store = PackedStore(self._source.cache, "rows")
        self._shapes: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}

    def facts(self, path: str) -> dict[int, RowFacts]:
        """Return the facts of each episode in a file. Raise UnusableEpisodeError if it cannot be opened."""
        key = digest(self._recipe, self._source.content_hash(path))
        if (stored := self._store.get(key)) is not None:
            found = _STORED.validate_json(stored)
        else:
            try:
                file = DataFile(self._source, path)
                is_shared = self._shares_files and "episode_index" in file.names
                runs = file.runs if is_shared else {WHOLE_FILE: file.whole}
            except UNREADABLE as error:
                raise UnusableEpisodeError(first_line(error)) from None
            found = {episode: self._read(file, own) for episode, own in runs.items() if any(own)}
            if not any(facts.unreadable for facts in found.values()):
                self._store.put(key, _STORED.dump_json(found))
        for facts in found.values():  # Alike in most episodes, and large.
            facts.shapes = self._shapes.setdefault(tuple(facts.shapes.items()), facts.shapes)
        return found

    def _read(self, file: DataFile, runs: list[range]) -> RowFacts:
        try:
            rows = file.read(runs)
        except UNREADABLE as error:
            return RowFacts(sum(map(len, runs)), unreadable=first_line(error))
        facts, content, numbers = RowFacts(len(rows)), hashlib.sha256(), {}
        for name in sorted(set(rows.column_names) - set(self._videos)):
            column = rows[name]
            if holds_numbers(column.type):
                values = as_numbers(column)
                if _is_regular(column, values):
                    numbers[name] = values.reshape(len(rows), -1)
                    _note_numbers(facts, name, numbers[name])
                else:
                    facts.shapes[name] = RAGGED
                data = values.tobytes()
            else:
                data = self._note_other(facts, name, column)
            if name not in (*NUMBERING, "task_index"):
                content.update(name.encode() + data)
        facts.content = content.hexdigest()
        self._note_numbering(facts, {n: v[:, 0] for n, v in numbers.items() if n not in facts.unusable})
        if moving := {name: numbers[name] for name in self._motion if name in numbers}:
            summary = summarise(moving)
            facts.motion, facts.standstills = summary.numbers.tobytes(), summary.standstills
        return facts

    def _note_other(self, facts: RowFacts, name: str, column: pa.ChunkedArray) -> bytes:
        """Note a column that holds no numbers, and return its content."""
        cells, item = column.to_pylist(), item_type(column.type)
        if name in self._images:
            images = [cell.get("bytes") if isinstance(cell, dict) else cell for cell in cells]
            lacking = [row for row, image in enumerate(images) if not (isinstance(image, bytes) and image)]
            if lacking:
                facts.unusable[name] = lacking[0], 0, "has no image"
            facts.shapes[name] = "images"
            return b"".join(image for image in images if isinstance(image, bytes))
        is_text = pa.types.is_string(item) or pa.types.is_large_string(item) or pa.types.is_null(item)
        facts.shapes[name] = "text" if is_text else "other values"
        return repr(cells).encode()

    def _note_numbering(self, facts: RowFacts, columns: dict[str, Values]) -> None:
        facts.firsts = {name: float(columns[name][0]) for name in NUMBERING if name in columns}
        for name in facts.firsts:
            steps = np.diff(columns[name])
            wrong = steps < 0 if name == "timestamp" else steps != (name != "episode_index")
            if wrong.any():
                facts.breaks[name] = int(wrong.argmax()) + 1
        if "task_index" in columns:
            facts.tasks = [*dict.fromkeys(columns["task_index"].astype(int).tolist())]
        if "timestamp" in columns:
            times = np.arange(facts.count) / self._fps
            drifts = columns["timestamp"] - times
            # After half an hour, float32 itself is coarser than the tolerance.
            excess = np.abs(drifts) * (np.abs(drifts) > np.spacing(times.astype(np.float32)))
            facts.drift, facts.drift_row = float(excess.max()), int((excess > TOLERANCE).argmax())
            facts.steady_drift = bool(np.ptp(drifts) < 2 * TOLERANCE)


def first_line(error: Exception) -> str:
    """Return the cause that a library's error gives, without its details."""
    cause = getattr(error, "strerror", None) or str(error)
    return cause.partition("\n")[0].partition(". ")[0].rstrip(".")


def _is_regular(column: pa.ChunkedArray, values: Values) -> bool:
    """Tell whether every row has the same number of values."""
    if not values.size or values.size % len(column):
        return False
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return column.null_count == 0 or not pa.types.is_nested(column.type)
    lengths = np.concatenate([np.diff(chunk.offsets.to_numpy()) for chunk in column.chunks])
    return bool((lengths == lengths[0]).all())


def _note_numbers(facts: RowFacts, name: str, values: Values) -> None:
    facts.shapes[name] = "1 number" if values.shape[1] == 1 else f"{values.shape[1]} numbers"
    if not (finite := np.isfinite(values)).all():
        row, dimension = map(int, np.argwhere(~finite)[0])
        facts.unusable[name] = row, dimension, "is NaN" if np.isnan(values[row, dimension]) else "is infinite"
    if SUCCESS_COLUMN.fullmatch(name):
        facts.successes[name] = bool((values > 0).any())
