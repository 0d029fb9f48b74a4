"""Reads a workbook's cells with calamine, as the text that they would have in a CSV file."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from referee_lab.errors import UserError

_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_MAX_UNPACKED_BYTES = 1_000_000_000
_MAX_CELLS = 30_000_000
_ERROR_CELL = re.compile(rb' r="(\w+)"[^<>]* t="e"')


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each sheet's name and its rows, from the first row on."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _check_parts(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > _MAX_CELLS:
                raise UserError(f'{path}: "{name}" spans over {_MAX_CELLS:,} cells. Delete stray cells.')
            yield name, [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} cannot be opened as a workbook ({error}). "
            'Delete any stray cells, and save it as .xlsx or "CSV UTF-8".'
        ) from None


def _check_parts(path: Path) -> None:
    """Refuse a workbook that unpacks past the limit, or that holds a formula's error.

    calamine reads `#REF!` as an empty cell, and an empty `start` would mean the episode's beginning.
    """
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > _MAX_UNPACKED_BYTES:
            raise UserError(
                f"{path} unpacks to over {_MAX_UNPACKED_BYTES // 10**6:,} MB. Drop unused columns."
            )
        for name in book.namelist():
            if name.startswith("xl/worksheets/") and (cell := _ERROR_CELL.search(book.read(name))):
                raise UserError(
                    f"{path}: the cell {cell[1].decode()} holds a formula's error. Correct or empty it."
                )


def _text(cell: object) -> str:
    match cell:
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime.timedelta():
            return str(cell.total_seconds())
        case _:
            return str(cell)
