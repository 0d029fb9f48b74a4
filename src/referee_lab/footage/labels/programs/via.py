"""Reads the two CSV exports of the VGG Image Annotator, version 3: all metadata, and temporal segments."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from referee_lab.config.label_file import LabelFile
from referee_lab.footage.labels.programs.marks import Mark
from referee_lab.storage.tables import NoHeaderError, TableRow, read_table, read_text
from referee_lab.storage.workbooks import is_workbook

_ATTRIBUTES = re.compile(r"(?:^|[\r\n])# ATTRIBUTES? = (\{[^\r\n]*\})")
_COORDINATES, _EDGES = "temporal_coordinates", ("temporal_segment_start", "temporal_segment_end")
_UNNAMED_TIMELINE = "_DEFAULT"
_TEXT_TYPE = 1
_OF_ONE_FRAME = "it labels a single frame. Label a temporal segment, or the whole video."


def read_via(source: LabelFile) -> list[Mark] | None:
    """Return the file's labels, or None if it is no export of VIA's."""
    try:
        rows = read_table(source.file, ["file_list", "metadata"], [], [_COORDINATES, *_EDGES])
    except NoHeaderError:
        return None
    declared = None if is_workbook(source.file) else _ATTRIBUTES.search(read_text(source.file))
    marks: list[Mark] = []
    for row in rows:
        try:
            marks += _marks(row, declared[1] if declared else "{}", source)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise row.error("this is not as VIA exports it. Export it again.") from None
    return marks


def _marks(row: TableRow, declared: str, source: LabelFile) -> Iterator[Mark]:
    attributes = _attributes(declared)
    videos = {name: name for name in map(str, json.loads(row["file_list"]))}
    if _COORDINATES in row.cells:
        times = [float(time) for time in json.loads(row[_COORDINATES] or "[]")]
    else:
        times = [row.real(edge) for edge in _EDGES if row[edge] not in ("", "undefined")]
    start, end = times if len(times) == 2 else (None, None)
    for key, value in json.loads(row["metadata"] or "{}").items():
        attribute, label = attributes.get(key, {}), str(value)
        if label in ("", _UNNAMED_TIMELINE):
            continue
        problem = _OF_ONE_FRAME if len(times) not in (0, 2) else None
        if (options := attribute.get("options")) and attribute.get("type") != _TEXT_TYPE:
            label = ", ".join(options.get(option, option) for option in label.split(","))
        elif label.isdigit() and "type" not in attribute and label not in (source.answers or {}):
            # VIA numbers options from 0, so that with yes and no, "0" most often means yes.
            problem = (
                f'"{label}" is the number of an option, and this export does not list the options. '
                "Say what each stands for, as in `answers: {0: yes, 1: no}`."
            )
        yield Mark(row.number, videos, attribute.get("aname", key), label, start, end, problem=problem)


@functools.lru_cache(1)
def _attributes(declared: str) -> Mapping[str, Mapping[str, Any]]:
    """Parse the header's attributes. Early releases of VIA give only their names."""
    entries = json.loads(declared).items()
    return {key: entry if isinstance(entry, dict) else {"aname": entry} for key, entry in entries}
