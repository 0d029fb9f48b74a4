"""Reads a LeRobot dataset's table of tasks."""

import json
from typing import Any

import pyarrow.parquet as pq

from referee_lab.footage.datasets.sources import Source

TASKS, TASK_LINES = "meta/tasks.parquet", "meta/tasks.jsonl"
_UNNAMED_INDEX = "__index_level_0__"


def read_tasks(source: Source) -> dict[int, dict[str, Any]]:
    """Read each task's row by its number, in the table's order. Its text is under "task"."""
    if source.exists(TASKS):
        with source.open(TASKS) as file:
            rows = pq.ParquetFile(file).read(use_threads=False).to_pylist()
    else:
        with source.open(TASK_LINES) as file:
            rows = [json.loads(line) for line in file if line.strip()]
    tasks = {}
    for row in rows:
        index = row.pop(_UNNAMED_INDEX, None)
        tasks[int(row.pop("task_index"))] = row | {"task": str(row.get("task", index) or "")}
    return tasks
