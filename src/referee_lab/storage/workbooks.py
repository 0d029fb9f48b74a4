"""The cells of a spreadsheet program's own file, as the text that they would have in a CSV file."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from referee_lab.errors import UserError

_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_MAX_XML_BYTES = 1_000_000_000
_MAX_CELLS = 30_000_000
_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"([^>]*)(?<!/)>')


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _SIGNATURES


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name and rows, from the first row on."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _check_cells(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield name, [[_text(cell) for cell in row] for row in rows]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f'{path} cannot be opened as a workbook ({error}). Save it as .xlsx or "CSV UTF-8".'
        ) from None


def _check_cells(path: Path) -> None:
    """calamine holds the whole rectangle that the cells span, and reads a formula's error as no text."""
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > _MAX_XML_BYTES:
            raise UserError(f"{path} unpacks to over {_MAX_XML_BYTES // 10**6:,} MB. Drop unused columns.")
        for name in (name for name in book.namelist() if name.startswith("xl/worksheets/")):
            width = height = 0
            for cell in _CELL.finditer(book.read(name)):
                place = (cell[1] + cell[2]).decode()
                if b't="e"' in cell[3]:
                    raise UserError(f"{path}: the cell {place} holds a formula's error. Correct or empty it.")
                width = max(
                    width, sum((letter - 64) * 26**power for power, letter in enumerate(cell[1][::-1]))
                )
                height = max(height, int(cell[2]))
                if width * height > _MAX_CELLS:
                    raise UserError(
                        f"{path} spans over {_MAX_CELLS:,} cells, up to {place}. Delete stray cells."
                    )


def _text(cell: object) -> str:
    match cell:
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime.timedelta():
            return str(cell.total_seconds())
        case _:
            return str(cell)
