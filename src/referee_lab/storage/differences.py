"""Comparing a stored table or JSON document with what its evidence gives."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any

from referee_lab.storage.files import cell_text, csv_cell, read_csv

_TOLERANCE = 1e-9


def _same(stated: object, derived: object, tolerance: float = _TOLERANCE) -> bool:
    if isinstance(stated, float) and isinstance(derived, float):
        return math.isclose(stated, derived, rel_tol=_TOLERANCE, abs_tol=tolerance)
    return stated == derived


def json_differences(place: str, stated: object, derived: object, source: str) -> Iterator[str]:
    """Name each value that differs, among the keys of `derived`. `source` reads as in "the replay gives"."""
    if isinstance(stated, dict) and isinstance(derived, dict):
        for key in derived:
            yield from json_differences(f"{place}, {key}", stated[key], derived[key], source)
    elif isinstance(stated, list) and isinstance(derived, list):
        if len(stated) != len(derived):
            yield f"{place} has {len(stated)} entries, but {source} {len(derived)}"
        for number, (ours, theirs) in enumerate(zip(stated, derived, strict=False), start=1):
            yield from json_differences(f"{place} {number}", ours, theirs, source)
    elif not _same(stated, derived):
        yield f"{place} is {stated!r}, but {source} {derived!r}"


def table_differences(
    file: Traversable,
    rows: Iterable[Mapping[str, Any]],
    source: str,
    columns: Sequence[str] | None = None,
    tolerance: float = _TOLERANCE,
) -> Iterator[str]:
    """Name each cell of a CSV file that differs from these rows.

    With no `columns`, the file's are compared.
    """
    for number, (stated, derived) in enumerate(itertools.zip_longest(read_csv(file), rows), start=2):
        if stated is None or derived is None:
            yield f"{file.name} has {'fewer' if derived else 'more'} rows than {source}"
            return
        for column in columns or stated:
            cell, value = stated[column], derived.get(column)
            right = cell_text(csv_cell(value))
            if cell != right and not (
                cell and isinstance(value, float) and _same(float(cell), value, tolerance)
            ):
                yield f'{file.name}, row {number}: {column} is "{cell}", but {source} "{right}"'


def flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested mappings under its dotted key. Empty values are left out."""
    for key, value in section.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
