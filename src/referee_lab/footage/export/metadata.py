"""Carries over what a dataset says beside its rows: tasks, notes on each episode, splits and other files."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from referee_lab.footage.datasets.episodes import INFO, Catalogue
from referee_lab.footage.datasets.lerobot_metadata import (
    EPISODE_LINES,
    EPISODE_TABLES,
    STATISTICS,
    episode_rows,
)
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.datasets.tasks import TASK_LINES, TASKS, read_tasks
from referee_lab.footage.export.folder import RECORD

_REWRITTEN = (INFO, TASKS, STATISTICS, EPISODE_LINES, RECORD, TASK_LINES, "meta/episodes_stats.jsonl")
_LOCATING = re.compile(r"episode_index|length|dataset_(from|to)_index|(data|videos|meta/episodes|stats)/.+")
_SUBTASK_STARTS = "subtask_start_frames"
_SUBTASK_PARTS = ("names", "start_frames", "end_frames", "start_times", "end_times")
_POSITION = re.compile(r"(^|[^a-z])(frames?|steps?|start|end|duration|timestamps)([^a-z]|$)")
_BY_EPISODE = re.compile(r"episodes?[-_]?\d+")
_MENTIONS_EPISODES = re.compile(rb"episode_(index|id|\d+)|\"episodes?\"")
_LOOKED_AT = 1 << 20
Notes = dict[str, Any]


def tasks_table(source: Source) -> pd.DataFrame:
    """Read every task, indexed by its text. Each keeps its number, to which any column may refer."""
    tasks = read_tasks(source)
    # lerobot finds a task by its row, so a number that is not used needs one too.
    rows = ({"task_index": number, **tasks.get(number, {"task": ""})} for number in range(max(tasks) + 1))
    return pd.DataFrame(rows).set_index("task")


def read_notes(catalogue: Catalogue) -> dict[int | str, Notes]:
    """Read what the table of episodes says of each, other than where it lies and its statistics."""
    rows = (row for _, row in episode_rows(catalogue.source, catalogue.info))
    return {
        row.get("episode_index", ""): {
            name: value for name, value in row.items() if not _LOCATING.fullmatch(name)
        }
        for row in rows
    }


def _subtask_columns(notes: Notes) -> dict[str, list[str]]:
    """Group lerobot's parallel lists of subtasks, by the column of their first frames."""
    prefixes = [name.removesuffix(_SUBTASK_STARTS) for name in notes if name.endswith(_SUBTASK_STARTS)]
    return {
        prefix + _SUBTASK_STARTS: [
            name for part in _SUBTASK_PARTS if (name := f"{prefix}subtask_{part}") in notes
        ]
        for prefix in prefixes
    }


def untrimmable(notes: Notes) -> list[str]:
    """Name the notes that seem to point at frames or times, in a way that is not known."""
    known = {name for names in _subtask_columns(notes).values() for name in names}

    def points(name: str, value: object) -> bool:
        if isinstance(value, dict):
            return any(points(str(key), part) or points(name, part) for key, part in value.items())
        if isinstance(value, list):
            return any(points(name, part) for part in value)
        return isinstance(value, int | float) and bool(_POSITION.search(name.lower()))

    return [name for name, value in notes.items() if name not in known and points(name, value)]


def trimmed_notes(notes: Notes, frames: range, fps: float) -> Notes:
    """Keep the subtasks that reach into the kept frames, and count their frames and times from the first."""
    trimmed = dict(notes)
    for column, names in _subtask_columns(notes).items():
        starts = notes[column] or []
        before_next = [start - 1 for start in starts[1:]]
        ends = notes.get(column.replace("start_frames", "end_frames")) or [*before_next, frames.stop]
        kept = [
            place for place, start in enumerate(starts) if start < frames.stop and ends[place] >= frames.start
        ]
        for name in (name for name in names if notes[name]):
            values = [notes[name][place] for place in kept]
            if name.endswith("frames"):
                values = [min(max(0, value - frames.start), len(frames) - 1) for value in values]
            if name.endswith("times"):
                values = [min(max(0.0, value - frames.start / fps), len(frames) / fps) for value in values]
            trimmed[name] = values
    return trimmed


def notes_table(notes: Sequence[Notes]) -> dict[str, pa.Array]:
    """Make a column of each note. One that parquet cannot hold as it is becomes JSON text."""
    columns = {}
    for name in dict.fromkeys(name for own in notes for name in own):
        values = [own.get(name) for own in notes]
        try:
            pq.write_table(pa.table({name: (column := pa.array(values))}), pa.MockOutputStream())
        except (pa.ArrowException, OverflowError):
            column = pa.array([json.dumps(value) for value in values])
        columns[name] = column
    return columns


def renumbered_splits(splits: Mapping[str, str], kept: Sequence[int]) -> dict[str, str]:
    """Give each split, a range of episodes such as "0:80", the new numbers of those that are kept."""
    ranges = {}
    for name, span in splits.items():
        if edges := re.fullmatch(r"(\d+):(\d+)", str(span)):
            first, stop = (bisect_left(kept, int(edge)) for edge in edges.groups())
            if first < stop:
                ranges[name] = f"{first}:{stop}"
    return ranges or {"train": f"0:{len(kept)}"}


class OtherFiles(NamedTuple):
    """Sorts a dataset's files that the export does not write itself."""

    copied: dict[str, str]
    """Where in the export each goes."""
    refused: list[str]
    """Those that go by the old episode numbers, or are video of no declared camera."""
    outside: list[str]
    """Those that only lie beside the dataset."""


def other_files(catalogue: Catalogue) -> OtherFiles:
    """Decide what becomes of each file that is neither rows, a camera's video nor rewritten metadata."""
    files = OtherFiles({}, [], [])
    for path in catalogue.source.list(""):
        folder, name = path.partition("/")[0], path.rpartition("/")[2].lower()
        if path in _REWRITTEN or path.startswith(f"{EPISODE_TABLES}/") or _is_rows_or_frames(path, catalogue):
            continue
        if path.startswith("meta/source/") or (
            folder == path and name.startswith(("license", "licence", "notice"))
        ):
            files.copied[path] = path
        elif (folder == "meta" and "stats" in name) or path.lower() == "readme.md":
            files.copied[path] = (
                f"meta/source/{path.removeprefix('meta/')}"  # They describe the whole source.
            )
        elif folder in ("data", "videos", "scores") or _BY_EPISODE.search(path):
            files.refused.append(path)
        elif folder != "meta":
            files.outside.append(path)
        elif _mentions_episodes(catalogue.source, path):
            files.refused.append(path)
        else:
            files.copied[path] = path
    return files


def _is_rows_or_frames(path: str, catalogue: Catalogue) -> bool:
    if path.startswith("meta/"):
        return False
    is_of_camera = any(
        name in path
        for name, feature in catalogue.info["features"].items()
        if feature.get("dtype") in ("video", "image")
    )
    return is_of_camera or (path.startswith("data/") and path.endswith(".parquet"))


def _mentions_episodes(source: Source, path: str) -> bool:
    """Look at a file's start and its end, where parquet keeps its columns' names."""
    with source.open(path) as file:
        start = file.read(_LOOKED_AT)
        file.seek(max(0, file.seek(0, 2) - _LOOKED_AT))
        return bool(_MENTIONS_EPISODES.search(start + file.read()))
