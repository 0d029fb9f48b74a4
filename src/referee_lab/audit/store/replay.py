"""What replaying a stored audit gives `verify` to compare, whatever its format."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Table(NamedTuple):
    path: Path
    columns: Sequence[str]
    rows: Iterable[Mapping[str, Any]]


class Replay(NamedTuple):
    documents: Mapping[Path, object]
    """By JSON file, the keys that follow from the evidence. Other keys of the file are not compared."""
    tables: Sequence[Table]
    problems: Sequence[str]
    """What was found wrong with the evidence itself."""
