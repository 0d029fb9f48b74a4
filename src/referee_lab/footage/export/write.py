"""Writes a planned export in the layout of LeRobot v3.0."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from referee_lab.footage.datasets.episodes import INFO, Catalogue
from referee_lab.footage.datasets.lerobot_metadata import (
    CHUNK_SIZE,
    EPISODE_TABLES,
    STATISTICS,
    V3_DATA,
    V3_VIDEO,
)
from referee_lab.footage.datasets.rows import DataRows, as_numbers
from referee_lab.footage.datasets.tasks import TASKS
from referee_lab.footage.export import statistics
from referee_lab.footage.export.columns import carried_rows, is_numeric, numbering
from referee_lab.footage.export.metadata import notes_table, renumbered_splits, tasks_table
from referee_lab.footage.export.plan import Plan
from referee_lab.footage.export.videos import FILE_MEGABYTES, Place, copy_videos
from referee_lab.storage.files import write_json

_DATA_MEGABYTES = 100
_EPISODES_A_TABLE = 1000
_V2_TOTALS = ("total_videos", "total_chunks")


class _DataFiles(ExitStack):
    """Writes episodes' rows, one row group each, to files of a limited size."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root, self._number, self._bytes = root, -1, 0
        self._writer: pq.ParquetWriter | None = None

    def append(self, rows: pa.Table) -> int:
        """Write the rows, and return the number of their file."""
        if not self._writer or self._bytes > _DATA_MEGABYTES * 2**20 or rows.schema != self._writer.schema:
            self.close()
            self._number, self._bytes = self._number + 1, 0
            chunk, file = divmod(self._number, CHUNK_SIZE)
            path = self._root / V3_DATA.format(chunk_index=chunk, file_index=file)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = self.enter_context(pq.ParquetWriter(path, rows.schema))
        self._writer.write_table(rows)
        self._bytes += rows.nbytes
        return self._number


def write_dataset(catalogue: Catalogue, plan: Plan, root: Path) -> None:
    """Write the plan's videos, rows, episodes, statistics, tasks and other files."""
    source, tasks = catalogue.source, tasks_table(catalogue.source)
    places = {
        camera: copy_videos(source, [(kept.views[camera], kept.frames) for kept in plan.episodes], root)
        for camera in plan.episodes[0].views
    }
    totals = _write_tables(catalogue, plan, places, root)
    files, rows = sorted((root / "data").glob("*/*.parquet")), sum(len(kept.frames) for kept in plan.episodes)
    for name, own in totals.items():
        if name in plan.pixels:
            own |= plan.pixels[name].quantiles()
        else:
            own |= statistics.column_quantiles(files, name, plan.features[name]["shape"], rows)
    lists = {name: {key: value.tolist() for key, value in own.items()} for name, own in totals.items()}
    write_json(root / STATISTICS, lists)
    tasks.to_parquet(root / TASKS)
    write_json(root / INFO, _info(catalogue, plan, len(tasks)))
    for path, copy in plan.copied.items():
        (root / copy).parent.mkdir(parents=True, exist_ok=True)
        with source.open(path) as original, (root / copy).open("wb") as file:
            shutil.copyfileobj(original, file)


def _write_tables(
    catalogue: Catalogue, plan: Plan, places: dict[str, list[Place]], root: Path
) -> dict[str, statistics.Statistics]:
    """Write the rows and the table of episodes, and return the dataset's statistics but for the quantiles."""
    source_rows, fps = DataRows(catalogue, plan.data_files), catalogue.info["fps"]
    notes = notes_table([kept.notes for kept in plan.episodes])
    totals: dict[str, statistics.Statistics] = {}
    waiting: list[dict[str, Any]] = []
    first_index = 0
    with _DataFiles(root) as data:
        for number, kept in enumerate(plan.episodes):
            length = len(kept.frames)
            columns = carried_rows(source_rows.of(kept.episode), kept.frames, plan.features, fps)
            rows = pa.table(columns | numbering(number, first_index, length, fps))
            entry: dict[str, Any] = {"episode_index": number, "length": length}
            entry |= {"dataset_from_index": first_index, "dataset_to_index": first_index + length}
            entry |= _file_columns("data", data.append(rows))
            entry |= _file_columns(EPISODE_TABLES, number // _EPISODES_A_TABLE)
            for camera, own in places.items():
                entry |= _file_columns(f"videos/{camera}", own[number].file)
                entry[f"videos/{camera}/from_timestamp"] = own[number].first_frame / fps
                entry[f"videos/{camera}/to_timestamp"] = (own[number].first_frame + length) / fps
            for name, summary in (_row_statistics(rows, plan) | kept.statistics).items():
                entry |= {f"stats/{name}/{key}": value.tolist() for key, value in summary.items()}
                totals[name] = statistics.merged(totals[name], summary) if name in totals else summary
            waiting.append(entry)
            first_index += length
            if len(waiting) == _EPISODES_A_TABLE or kept is plan.episodes[-1]:
                _write_episodes(waiting, notes, root)
                waiting.clear()
    return totals


def _file_columns(prefix: str, number: int) -> dict[str, int]:
    return {f"{prefix}/chunk_index": number // CHUNK_SIZE, f"{prefix}/file_index": number % CHUNK_SIZE}


def _row_statistics(rows: pa.Table, plan: Plan) -> dict[str, statistics.Statistics]:
    return {
        name: statistics.of_rows(as_numbers(rows[name]).reshape(len(rows), *feature["shape"]))
        for name, feature in plan.features.items()
        if is_numeric(feature)
    }


def _write_episodes(entries: list[dict[str, Any]], notes: dict[str, pa.Array], root: Path) -> None:
    table, first = pa.Table.from_pylist(entries), entries[0]["episode_index"]
    for name, column in notes.items():
        table = table.append_column(name, column.slice(first, len(entries)))
    chunk, file = divmod(first // _EPISODES_A_TABLE, CHUNK_SIZE)
    path = root / EPISODE_TABLES / f"chunk-{chunk:03d}/file-{file:03d}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def _info(catalogue: Catalogue, plan: Plan, tasks: int) -> dict[str, Any]:
    """Keep all that the source's info.json says, but for the layout and the totals."""
    info = {key: value for key, value in catalogue.info.items() if key not in _V2_TOTALS}
    in_order = [name for name in info["features"] if name in plan.features]
    return info | {
        "codebase_version": "v3.0",
        "fps": int(info["fps"]) if info["fps"] == int(info["fps"]) else info["fps"],
        "features": {name: plan.features[name] for name in [*in_order, *plan.features]},
        "total_episodes": len(plan.episodes),
        "total_frames": sum(len(kept.frames) for kept in plan.episodes),
        "total_tasks": tasks,
        "splits": renumbered_splits(info.get("splits") or {}, [kept.episode for kept in plan.episodes]),
        "chunks_size": CHUNK_SIZE,
        "data_files_size_in_mb": _DATA_MEGABYTES,
        "video_files_size_in_mb": FILE_MEGABYTES,
        "data_path": V3_DATA,
        "video_path": V3_VIDEO if plan.episodes[0].views else None,
    }
