"""Reads Label Studio's JSON, JSON-MIN, CSV and TSV."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.labels.programs.marks import Mark
from referee_lab.storage.tables import NoHeaderError, read_table, read_text
from referee_lab.storage.workbooks import is_workbook

_VIDEO = re.compile(r".*\.(mp4|m4v|mov|webm|mkv|avi|ogv)(\?.*)?", re.IGNORECASE)
_BOOKKEEPING = (
    "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history",
)  # fmt: skip
_LABEL_LISTS = ("choices", "timelinelabels", "labels")
_NO_RATE = (
    "Label Studio counts frames at the frameRate of its Video tag, and does not export that. "
    "Set `fps` to it. A tag without one counts 24 a second, whatever the video's own rate."
)
_MAY_BE_OF_A_REGION = (
    "this export does not say whether the choice is about a region or the whole video. Export it as JSON."
)


def read_label_studio(source: LabelFile) -> list[Mark] | None:
    """Return the file's labels, or None if it is no export of Label Studio's. In JSON, a row is a task."""
    if not is_workbook(source.file) and (text := read_text(source.file)).lstrip().startswith("["):
        records = _tasks(source, text)
    else:
        try:
            rows = read_table(source.file, ["annotation_id", "annotator"], [])
        except NoHeaderError:
            return None
        records = ((row.number, {name: _parsed(row[name]) for name in row.cells}) for row in rows)
    marks: list[Mark] = []
    for number, record in records:
        try:
            marks += (_of_task if "annotations" in record else _of_flat_record)(number, record, source.fps)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise UserError(
                f"{source.file}, row {number}: this is not as Label Studio exports it. Export it again."
            ) from None
    return marks


def _tasks(source: LabelFile, text: str) -> Iterator[tuple[int, Any]]:
    try:
        tasks = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source.file} is not valid JSON ({error}). Export it again.") from None
    if not any(isinstance(task, dict) and task.keys() & {"annotations", "annotation_id"} for task in tasks):
        raise UserError(
            f"{source.file} is a JSON list, and no export of Label Studio's. Write one object per line."
        )
    return enumerate(tasks, start=1)


def _parsed(cell: str) -> Any:
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _videos(fields: Mapping[str, Any]) -> dict[str, str]:
    """Return the task's video addresses by their field. A field that repeats another is left out."""
    fields_by_address = {
        value: name
        for name, value in reversed(list(fields.items()))
        if isinstance(value, str) and (_VIDEO.fullmatch(value) or name.lower() in ("video", "video_url"))
    }
    return {name: address for address, name in reversed(fields_by_address.items())}


def _of_task(number: int, task: Mapping[str, Any], fps: float | None) -> Iterator[Mark]:
    """Read a task of the JSON export. Drafts, predictions and skipped tasks are nobody's answer."""
    for annotation in task["annotations"]:
        person = annotation.get("completed_by") or ""
        annotator = str(person.get("email") or person["id"] if isinstance(person, dict) else person)
        for result in [] if annotation.get("was_cancelled") else annotation["result"]:
            if "from_name" in result:  # A relation between two regions has none.
                mark = Mark(number, _videos(task["data"]), result["from_name"], "", annotator=annotator)
                yield from _of_value(mark, result["value"], fps)


def _of_flat_record(number: int, record: Mapping[str, Any], fps: float | None) -> Iterator[Mark]:
    """Read an annotation of JSON-MIN or CSV, where the task's data and each control have a field."""
    videos = _videos(record)
    fields = {
        name: value
        for name, value in record.items()
        if name.lower() not in _BOOKKEEPING and value not in videos.values()
    }
    has_regions = any(isinstance(value, list) for value in fields.values())
    for name, value in fields.items():
        mark = Mark(number, videos, name, "", annotator=str(record.get("annotator") or ""))
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict):
                yield from _of_value(mark, part, fps)
            elif isinstance(part, str) and part:
                yield mark._replace(label=part, problem=_MAY_BE_OF_A_REGION if has_regions else None)


def _of_value(mark: Mark, value: Mapping[str, Any], fps: float | None) -> Iterator[Mark]:
    """Read one result: a choice about the whole video, or a label on a stretch of it."""
    labels = next((value[kind] for kind in _LABEL_LISTS if kind in value), None)
    if not labels or "sequence" in value:  # A text, a rating or a box that follows an object.
        return
    mark = mark._replace(label=", ".join(labels))
    if "ranges" in value:
        for frames in value["ranges"]:
            first, last = float(frames["start"]), float(frames["end"])  # From 1, and both within the range.
            if fps:
                yield mark._replace(start=round(max(first - 1, 0) / fps, 3), end=round(last / fps, 3))
            else:
                yield mark._replace(problem=_NO_RATE)
    elif "start" in value:
        yield mark._replace(start=float(value["start"]), end=float(value["end"]))
    else:
        yield mark
