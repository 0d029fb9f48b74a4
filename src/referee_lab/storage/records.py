"""Frozen dataclasses as the rows of our own CSV files. A record's fields are its file's columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from referee_lab.storage.files import read_csv, write_csv

R = TypeVar("R")
PairKey = tuple[str, str]
"""A question's name and a referee's."""
PAIR_COLUMNS = ("question", "referee")


def as_row(record: Any) -> dict[str, Any]:
    """Unlike `dataclasses.asdict`, it copies nothing, and so is quick."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def write_records(path: Path, kind: type[Any], records: Iterable[Any]) -> None:
    """Write dataclasses as the rows of a CSV file."""
    write_csv(path, [field.name for field in fields(kind)], map(as_row, records))


def read_records(path: Traversable, kind: type[R]) -> Iterator[R]:
    """Read the rows of a CSV file as dataclasses."""
    parse = TypeAdapter(kind).validate_python
    return (parse({column: cell or None for column, cell in row.items()}) for row in read_csv(path))


def write_by_pair(path: Path, kind: type[Any], records: Mapping[PairKey, Iterable[Any]]) -> None:
    """Write each pair's records as one table, whose last columns name the question and the referee."""
    rows = (
        as_row(record) | dict(zip(PAIR_COLUMNS, pair, strict=True))
        for pair, its in records.items()
        for record in its
    )
    write_csv(path, [*(field.name for field in fields(kind)), *PAIR_COLUMNS], rows)


def read_by_pair(path: Traversable, kind: type[R]) -> dict[PairKey, list[R]]:
    """Read what `write_by_pair` wrote. A pair with no rows is absent."""
    parse, records = TypeAdapter(kind).validate_python, defaultdict(list)
    for row in read_csv(path):
        pair = row.pop("question"), row.pop("referee")
        records[pair].append(parse({column: cell or None for column, cell in row.items()}))
    return dict(records)


def rows_of_pair(path: Traversable, pair: PairKey) -> Iterator[dict[str, str]]:
    """Yield one pair's rows as text. A table that names no pair is all one pair's."""
    for row in read_csv(path):
        if (row.pop("question", pair[0]), row.pop("referee", pair[1])) == pair:
            yield row
