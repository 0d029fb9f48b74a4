"""Reads ELAN's "Tab-delimited Text", with a row for each annotation or a column for each tier."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.labels.headings import meaning_of
from referee_lab.footage.labels.programs.marks import Mark
from referee_lab.storage.tables import HEADER_WITHIN, Records, record_readings

# The words before the dash are in the language of ELAN's menus.
_TIME_HEADING = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec|PAL.*|NTSC.*)", re.IGNORECASE)
_MEDIA = re.compile(r"#(.+?) -- offset: (-?\d+).*")
_SOUND = (".wav", ".mp3", ".m4a", ".aif", ".aiff", ".flac")
_ANNOTATION_ID = re.compile(r"\s*\[a\d+\]$")
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")
_SECONDS, _MILLISECONDS = re.compile(r"\d+[.,]\d+"), re.compile(r"\d+")
_ROUNDING = 0.0015
_SHORTEST_MILLISECONDS = 100
_MOST_CELLS_IN_A_TITLE = 2
_HOW_TO_EXPORT = "Export it again with Begin Time and End Time, as hh:mm:ss.ms."


class _Annotation(NamedTuple):
    tier: str
    label: str
    start: float
    end: float


def read_elan(source: LabelFile) -> list[Mark] | None:
    """Return the file's annotations, or None if it is no export of ELAN's."""
    for records in record_readings(source.file):
        if marks := list(_marks(source, records)):
            return marks
    return None


def _marks(source: LabelFile, records: Records) -> Iterator[Mark]:
    header, document, media = list[str](), "", dict[str, int]()
    layout: _Layout | None = None
    has_begun = follows_rows = False
    for number, record in records:
        cells = [cell.strip() for cell in record] if isinstance(record, list) else []
        if not has_begun and number > HEADER_WITHIN:
            return
        if cells and not any(cells[1:]):  # A line about the rows that follow, or a title.
            medium, is_document = _MEDIA.fullmatch(cells[0]), _is_document(cells[0])
            if follows_rows and (medium or is_document):
                document, media, follows_rows = "", {}, False
            if is_document:
                document = cells[0].removeprefix("#")
            elif medium and not medium[1].lower().endswith(_SOUND):
                media[medium[1]] = int(medium[2])
        elif sum(bool(_TIME_HEADING.fullmatch(cell)) for cell in cells) > 1:
            header, has_begun = cells, True
        elif any(cells) or not isinstance(record, list):
            layout = layout or _layout_of(cells)
            found = _in_columns(header, cells) if header else layout.read(cells) if layout else None
            if found is None and has_begun:
                raise UserError(f"{source.file}, row {number}: its times cannot be read. {_HOW_TO_EXPORT}")
            if found is None and sum(map(bool, cells)) > _MOST_CELLS_IN_A_TITLE:
                return  # The header of some other table.
            videos = _videos(media, next(filter(_is_document, cells), document))
            for tier, label, start, end in found or []:
                problem = _offset_problem(media, source)
                yield Mark(number, videos, tier, _ANNOTATION_ID.sub("", label), start, end, problem=problem)
            follows_rows = found is not None
            has_begun |= follows_rows


def _is_document(cell: str) -> bool:
    return cell.lower().endswith(".eaf")


def _videos(media: dict[str, int], document: str) -> dict[str, str]:
    """Name the linked videos or else the ELAN document, which most often has its video's name."""
    if media:
        return {PureWindowsPath(unquote(address)).name: address for address in media}
    return {document: PureWindowsPath(document).stem} if document else {}


def _offset_problem(media: dict[str, int], source: LabelFile) -> str | None:
    if source.offset is not None or not (milliseconds := max(media.values(), key=abs, default=0)):
        return None
    return (
        f"ELAN plays its video from {milliseconds / 1000:g} s on, and does not say whether the times include "
        f'that. Set `offset: 0` if "Add master media time offset" was ticked, and else '
        f"`offset: {milliseconds / 1000:g}`."
    )


def _seconds(cell: str, per_second: int = 1) -> float | None:
    if clock := _CLOCK.fullmatch(cell):
        return round(int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), 3)
    is_number = _SECONDS.fullmatch(cell) or _MILLISECONDS.fullmatch(cell)
    return float(cell.replace(",", ".")) / per_second if is_number else None


def _in_columns(header: Sequence[str], cells: Sequence[str]) -> list[_Annotation] | None:
    """Read a row under a header: the times in each format that was chosen, and then a cell for each tier."""
    columns = list(zip(header, cells, strict=False))
    forms = [match[1].lower() for heading in header if (match := _TIME_HEADING.fullmatch(heading))]
    edges = [(heading, cell) for heading, cell in columns if heading.lower().endswith(f" - {forms[0]}")][:2]
    roles = [meaning.role for heading, _ in edges if (meaning := meaning_of(heading))]
    if len(edges) < 2 or roles not in ([], ["start", "end"], ["start", "duration"]):
        return None
    start, end = (_seconds(cell, 1000 if forms[0] == "msec" else 1) for _, cell in edges)
    if start is None or end is None:
        return None
    end = round(start + end, 3) if "duration" in roles else end
    return [
        _Annotation(tier, label, start, end)
        for tier, label in columns
        if label and not _TIME_HEADING.fullmatch(tier) and not _is_document(label)
    ]


class _Layout(NamedTuple):
    """Where a row with no header has its cells."""

    begin: int
    end: int
    label: int
    per_second: int

    def read(self, cells: Sequence[str]) -> list[_Annotation] | None:
        start, end, label = (
            "".join(cells[place : place + 1]) for place in (self.begin, self.end, self.label)
        )
        first, last = _seconds(start, self.per_second), _seconds(end, self.per_second)
        if first is None or last is None:
            return None
        return [_Annotation(cells[0] if self.begin else "", label, first, last)]


def _layout_of(cells: Sequence[str]) -> _Layout | None:
    """Work out a file's layout from its first row: a tier, a participant, the times and a label.

    The first two may be left out. The times are the begin, the end and perhaps the duration, each in one to
    four formats. Only the first format is read.
    """
    for first in (2, 1, 0):
        form = next((form for form in (_CLOCK, _SECONDS, _MILLISECONDS) if _is_at(form, cells, first)), None)
        if form is None or any(_CLOCK.fullmatch(cell) or _SECONDS.fullmatch(cell) for cell in cells[:first]):
            continue
        if (step := next((step for step in range(1, 5) if _is_at(form, cells, first + step)), None)) is None:
            continue
        per_second = 1000 if form is _MILLISECONDS else 1
        start, end, length, *_ = *(_seconds(cell, per_second) for cell in cells[first::step]), None
        # Whole numbers so close together are seconds, whose ".0" a spreadsheet has dropped.
        shortest = _SHORTEST_MILLISECONDS / 1000 if form is _MILLISECONDS else 0
        if start is not None and end is not None and end - start > shortest:
            has_length = length is not None and abs(end - start - length) < _ROUNDING
            return _Layout(first, first + step, first + step * (3 if has_length else 2), per_second)
    return None


def _is_at(form: re.Pattern[str], cells: Sequence[str], place: int) -> bool:
    return place < len(cells) and bool(form.fullmatch(cells[place]))
