"""Reading the tables that users type or save from a spreadsheet: CSV in its dialects, and JSONL."""

import csv
import difflib
import io
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from referee_lab.errors import UserError
from referee_lab.files import cell_text

MAX_BYTES = 200_000_000
MAX_ROWS = 1_000_000
_HEADER_WITHIN = 50
# A last line of our own. An open quotation mark swallows it, along with the rows before it.
_END = "\x03"
_NOT_DATA = ("#", "//", "```")
_TRUE = {"1", "1.0", "1,0", "1.00", "1,00", "true", "yes", "y", "t"}
_FALSE = {"0", "0.0", "0,0", "0.00", "0,00", "false", "no", "n", "f"}


def as_bool(text: str) -> bool | None:
    return True if text.lower() in _TRUE else False if text.lower() in _FALSE else None


@dataclass(frozen=True, slots=True)
class TableRow:
    path: Path
    number: int
    cells: Mapping[str, str]
    comma_is_decimal: bool = False

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, message: str) -> UserError:
        return UserError(f"{self.path}, row {self.number}: {message}")

    def real(self, column: str) -> float:
        cell = self[column].replace("\N{MINUS SIGN}", "-")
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
        if (value := as_bool(self[column])) is None:
            raise self.error(f'{column} "{self[column][:40]}" is neither true nor false. Use 1 or 0.')
        return value


def read_table(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[TableRow]:
    """The rows that hold anything, numbered as a spreadsheet numbers them."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such file. Check the path, which starts at {Path.cwd()}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Drop unused columns.")
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    if decoded.best() is None or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f'{path} is not a text table. Save it as "CSV UTF-8".')
    text = str(decoded.best()).lstrip("\ufeff")
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS + 1:
        raise UserError(f"{path} is over the limit of {MAX_ROWS:,} rows. Use a random sample of them.")
    is_json = re.match(rf"(\s*+({'|'.join(_NOT_DATA)}).*+)*+\s*+[{{\[]", text)
    read = _json_rows if is_json else _csv_rows
    return (row for row in read(path, text, required, optional) if any(row.cells.values()))


def _column_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.lower().strip().lstrip("#").strip())


def _check_columns(place: str, names: list[str], known: Sequence[str]) -> None:
    """An optional column under another name would be skipped without a word, so refuse it."""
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


def _csv_rows(path: Path, text: str, required: Sequence[str], optional: Sequence[str]) -> Iterator[TableRow]:
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(f"{text}\n{_END}", newline=""), delimiter=separator, skipinitialspace=True
        )
        records = enumerate(reader, start=1)
        try:
            head = ([_column_name(cell) for cell in cells] for _, cells in records)
            names = next(n for n in itertools.islice(head, _HEADER_WITHIN) if set(required) <= set(n))
        except (StopIteration, csv.Error):
            continue
        known = [*required, *optional]
        _check_columns(str(path), names, known)
        try:
            for number, cells in records:
                named = {n: cell_text(c.strip()) for n, c in zip(names, cells, strict=False) if n in known}
                row = TableRow(path, number, named, comma_is_decimal=separator == ";")
                if cells == [_END]:
                    break
                if cells and cells[-1].endswith(_END):
                    raise row.error("a quotation mark is never closed. Close or remove it.")
                if cells and cells[0].startswith("#") and not any(cells[1:]):
                    continue
                if any(cell.strip() for cell in cells[len(names) :]):
                    raise row.error(f'it has more cells than the header. Quote text with "{separator}".')
                if any(_column_name(row[column]) != column for column in required):  # Else a second header.
                    yield row
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}. Look for an open quote.") from None
        return
    raise UserError(f"{path} has no header row with the columns {' and '.join(required)}. Add one.")


def _json_rows(path: Path, text: str, required: Sequence[str], optional: Sequence[str]) -> Iterator[TableRow]:
    checked = set()
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip() or line.lstrip().startswith(_NOT_DATA):
            continue
        place = f"{path}, row {number}"
        try:
            fields = [(_column_name(key), value) for key, value in json.loads(line).items()]
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{place}: this is not a JSON object. Write one object per line.") from None
        names = [name for name, _ in fields]
        if tuple(names) not in checked:
            _check_columns(place, names, [*required, *optional])
            checked.add(tuple(names))
        for column in required:
            if column not in names:
                raise UserError(f'{place}: "{column}" is missing. Add it, with null for no value.')
        yield TableRow(path, number, {k: "" if v is None else str(v).strip() for k, v in fields})
