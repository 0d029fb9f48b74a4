"""Reads the tables that users type or save from a spreadsheet: CSV in its dialects, JSONL and .xlsx."""

import csv
import difflib
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.storage.files import cell_text
from referee_lab.storage.workbooks import is_workbook, read_sheets

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
HEADER_WITHIN = 50
_ENCODINGS = ["utf-8", "windows-1252"]
_SEPARATORS = ",;\t|"
_COMMENT_MARKS = ("#", "//", "```")
_JSON_LIST = re.compile(r"\s*\[\s*[{\]]")
_TRUE = {"1", "1.0", "1,0", "1.00", "1,00", "true", "yes", "y", "t"}
_FALSE = {"0", "0.0", "0,0", "0.00", "0,00", "false", "no", "n", "f"}
Records = Iterator[tuple[int, list[str] | csv.Error]]


class NoHeaderError(UserError):
    """A file is no table with the wanted columns. It may be one of another kind."""


def as_bool(text: str) -> bool | None:
    """Read a truth value as spreadsheets and people write it. Return None for any other text."""
    if text.lower() in _TRUE:
        return True
    return False if text.lower() in _FALSE else None


@dataclass(frozen=True, slots=True)
class TableRow:
    """One row of a user's table. Indexing it gives a cell without the spaces around it."""

    path: Path
    number: int
    cells: Mapping[str, str]
    """Every column's cell, with the spaces around it."""
    comma_is_decimal: bool = False

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "").strip()

    def error(self, message: str) -> UserError:
        """Return an error that names the file and this row."""
        return UserError(f"{self.path}, row {self.number}: {message}")

    def real(self, column: str) -> float:
        """Read a finite number, with a decimal point or comma. Refuse one that could be read both ways."""
        cell = unicodedata.normalize("NFKC", self[column]).replace("\N{MINUS SIGN}", "-")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) and not self.comma_is_decimal:
            raise self.error(
                f'{column} "{cell}" could have a decimal comma or a thousands separator. '
                f"Write {cell.replace(',', '.')} or {cell.replace(',', '')}."
            )
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(
                f'{column} "{cell[:40]}" is not a number. Write one such as 1200.5, with no unit or '
                "thousands separator."
            )
        return value

    def flag(self, column: str) -> bool:
        """Read a cell that must be true or false."""
        if (value := as_bool(self[column])) is None:
            raise self.error(f'{column} "{self[column][:40]}" is neither true nor false. Use 1 or 0.')
        return value


@dataclass(frozen=True)
class _Columns:
    required: Sequence[str]
    optional: Sequence[str]
    exact: Sequence[str]

    def is_header(self, cells: Sequence[str]) -> bool:
        return set(self.required) <= set(map(_column_name, cells))

    def names(self, place: str, headings: Sequence[str]) -> list[str]:
        """Name each column: by our name if we know it, else by its heading, made unique by spaces."""
        plain = [_column_name(heading) for heading in headings]
        _check_columns(place, plain, [*self.required, *self.optional])
        names: dict[str, None] = {}
        for heading, name in zip(headings, plain, strict=True):
            name = name if name in (*self.required, *self.optional, *self.exact) else heading.strip()
            while name in names:
                name += " "
            names[name] = None
        return list(names)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str], exact: Sequence[str] = ()
) -> Iterator[TableRow]:
    """Yield the rows that hold anything, numbered as a spreadsheet numbers them.

    A heading that is close to a required or optional column's is refused. One close to an `exact` one is not.
    """
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Check the path, which starts at {Path.cwd()}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Drop unused columns.")
    columns = _Columns(required, optional, exact)
    rows = _sheet_rows(path, columns) if is_workbook(path) else _text_rows(path, columns)
    return (row for row in rows if any(row[column] for column in (*required, *optional)))


def check_length(path: Path, rows: int) -> None:
    """Refuse a table with more rows than the limit."""
    if rows > MAX_ROWS + 1:
        raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows. Use a random sample of them.")


def _no_header(path: Path, columns: _Columns) -> NoHeaderError:
    names = " and ".join(columns.required)
    return NoHeaderError(f"{path} has no header row with the columns {names}. Add one.")


def read_text(path: Path) -> str:
    """Decode a user's text file, in whichever of the usual encodings it was saved."""
    from bs4 import UnicodeDammit

    # It goes by a byte-order mark, and else takes the first of these encodings that fits.
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS)
    if decoded.original_encoding not in (*_ENCODINGS, "utf-16le", "utf-16be"):
        raise UserError(f'{path} is not a text table. Save it as "CSV UTF-8" or as .xlsx.')
    return str(decoded.unicode_markup).lstrip("\ufeff")


def record_readings(path: Path) -> Iterator[Records]:
    """Yield each way to read a file that may have no header: each sheet's records, or each separator's."""
    if is_workbook(path):
        yield from (enumerate(rows, start=1) for _, rows in read_sheets(path))
        return
    text = read_text(path)
    # Some programs never quote between tabs, so that a cell may begin with a quotation mark of its own.
    lines = enumerate(io.StringIO(text, newline=None), start=1)
    yield ((number, [cell.strip().strip('"') for cell in line.split("\t")]) for number, line in lines)
    yield from (_csv_records(text, separator) for separator in _SEPARATORS.replace("\t", ""))


def _text_rows(path: Path, columns: _Columns) -> Iterator[TableRow]:
    text = read_text(path)
    if _JSON_LIST.match(text):
        raise NoHeaderError(f"{path} is one JSON list. Write one object per line.")
    check_length(path, max(text.count("\n"), text.count("\r")))
    for separator in _SEPARATORS:
        records = _csv_records(text, separator)
        if header := _header(records, columns):
            return _body(path, columns.names(str(path), header), records, columns, separator)
    _, first = next(_json_lines(text), (0, ""))
    if first.startswith(("{", "[")):
        return _json_rows(path, text, columns)
    raise _no_header(path, columns)


def _column_name(heading: str) -> str:
    # VIA writes its header as a comment: `# CSV_HEADER = metadata_id,...`.
    bare = heading.lower().strip().lstrip("#").strip().removeprefix("csv_header = ")
    return re.sub(r"[\s_-]+", "_", bare)


def _check_columns(place: str, names: list[str], known: Sequence[str]) -> None:
    """Refuse a repeated column, and a misspelt one, which would otherwise be skipped without a word."""
    unknown = [name for name in names if name and name not in known]
    for column in known:
        if names.count(column) > 1:
            raise UserError(f'{place}: the column "{column}" appears twice. Keep one.')
        if column not in names:
            near = [name for name in unknown if column in re.split(r"[^a-z]+", name)]
            for name in near + difflib.get_close_matches(column, unknown, 1, 0.8):
                raise UserError(
                    f'{place}: "{name}" looks like the column "{column}". '
                    f'Name it "{column}" to use it, or something else to have it ignored.'
                )


def _header(records: Records, columns: _Columns) -> list[str] | None:
    """Consume the records up to the header, and return it."""
    for _, cells in itertools.islice(records, HEADER_WITHIN):
        if isinstance(cells, list) and columns.is_header(cells):
            return cells
    return None


def _body(
    path: Path, names: list[str], records: Records, columns: _Columns, separator: str
) -> Iterator[TableRow]:
    for number, cells in records:
        if isinstance(cells, csv.Error):
            raise UserError(
                f"{path}, row {number}: a quotation mark is never closed, or text follows it ({cells}). "
                "Put the whole cell in quotes, or remove them."
            )
        if cells and cells[0].lstrip().startswith("#") and not any(map(str.strip, cells[1:])):
            continue
        padded = itertools.chain(map(cell_text, cells), itertools.repeat(""))
        row = TableRow(
            path, number, dict(zip(names, padded, strict=False)), comma_is_decimal=separator == ";"
        )
        if any(cell.strip() for cell in cells[len(names) :]):
            raise row.error(f'it has more cells than the header. Quote text with "{separator}".')
        repeats_the_header = all(_column_name(row[column]) == column for column in columns.required)
        if not repeats_the_header:
            yield row


def _sheet_rows(path: Path, columns: _Columns) -> Iterator[TableRow]:
    tables = {}
    for name, rows in read_sheets(path):
        check_length(path, len(rows))
        if header := _header(records := enumerate(rows, start=1), columns):
            tables[name] = _body(path, columns.names(str(path), header), records, columns, "")
    if len(tables) > 1:
        raise UserError(f"{path} has such a table in several sheets: {', '.join(tables)}. Put them in one.")
    if not tables:
        raise _no_header(path, columns)
    return tables.popitem()[1]


def _csv_records(text: str, separator: str) -> Records:
    """Yield each record's cells, or its error: a title above the header need not be valid CSV."""
    # Only where a quoted cell calls for it: a space may begin a file's name.
    spaced = bool(re.search(f'(?:^|[{separator}\r\n]) +"', text))
    lines = io.StringIO(text, newline="")
    csv.field_size_limit(MAX_BYTES)  # One cell of Label Studio's holds all of a video's labels.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    for number in itertools.count(1):
        try:
            yield number, next(reader)
        except csv.Error as error:
            yield number, error
        except StopIteration:
            return


def _json_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, io.StringIO(text, newline=None)), start=1):
        if line and not line.startswith(_COMMENT_MARKS):
            yield number, line


def _json_rows(path: Path, text: str, columns: _Columns) -> Iterator[TableRow]:
    known: dict[tuple[str, ...], list[str]] = {}
    for number, line in _json_lines(text):
        place = f"{path}, row {number}"
        try:
            keys, values = tuple((fields := json.loads(line)).keys()), fields.values()
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{place}: this is not a JSON object. Write one object per line.") from None
        if keys not in known:
            known[keys] = columns.names(place, keys)
        for column in columns.required:
            if column not in known[keys]:
                raise UserError(f'{place}: "{column}" is missing. Add it, with null for no value.')
        cells = ("" if value is None else str(value) for value in values)
        yield TableRow(path, number, dict(zip(known[keys], cells, strict=True)))
