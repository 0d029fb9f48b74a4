"""The rows of the label files that the pages and the app write."""

from pathlib import Path

from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.labels.read import HASH_DIGITS
from referee_lab.storage.files import csv_cell
from referee_lab.storage.tables import read_table

PLACE = ("episode", "start", "end", "camera")
COLUMNS = (*PLACE, "answer", "video_hash")


def label_row(clip: Clip, answer: str = "") -> dict[str, str]:
    """Before the guard against formulas, which is the writer's to add."""
    span = csv_cell(clip.start), csv_cell(clip.end)
    cells = str(clip.episode), *span, clip.camera, answer, clip.source_hash[:HASH_DIGITS]
    return dict(zip(COLUMNS, cells, strict=True))


def rows_to_keep(path: Path) -> dict[int, dict[str, str]] | None:
    """By number, with every column. None for a file that may give spans in a way that ours cannot join."""
    if not path.exists() or not path.stat().st_size:
        return {}
    rows = {row.number: dict(row.cells) for row in read_table(path, ["episode", "answer"], [], COLUMNS)}
    joins = all({"start", "end"} <= row.keys() or row.keys() <= {*COLUMNS} for row in rows.values())
    return rows if joins else None
