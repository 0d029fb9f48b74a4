"""Frozen dataclasses as the rows of our own CSV files. A record's fields are its file's columns."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from referee_lab.storage.files import read_csv, write_csv

R = TypeVar("R")


def as_row(record: Any) -> dict[str, Any]:
    """Unlike `dataclasses.asdict`, it copies nothing, and so is quick."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def write_records(path: Path, kind: type[Any], records: Iterable[Any]) -> None:
    write_csv(path, [field.name for field in fields(kind)], map(as_row, records))


def read_records(path: Traversable, kind: type[R]) -> Iterator[R]:
    parse = TypeAdapter(kind).validate_python
    return (parse({column: cell or None for column, cell in row.items()}) for row in read_csv(path))
