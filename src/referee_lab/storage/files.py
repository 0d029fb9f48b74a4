"""Reading, writing and hashing the pipeline's own files."""

import csv
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, cast

from referee_lab.errors import UserError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(*values: object) -> str:
    """Hash JSON values, whatever the order of their keys."""
    return sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())


def file_sha256(path: Traversable) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()


def stat_signature(path: str | Path) -> tuple[int, ...]:
    """Return what changes whenever the content may have: unlike mtime, ctime cannot be set back."""
    try:
        stat = os.stat(path)  # noqa: PTH116 - a Path for each of 100,000 files is slow
    except FileNotFoundError:  # A broken link.
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def files_under(folder: Path, skipping: Iterable[Path] = ()) -> list[str]:
    """Relative paths, sorted. Hidden files and folders are skipped, and links are followed."""
    found: list[str] = []
    visited = {str(path) for path in skipping}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        prefix = "" if parent == str(folder) else os.path.relpath(parent, folder) + "/"
        found += [prefix + name for name in names if not name.startswith(".")]
    return sorted(found)


def stays_inside(path: str) -> bool:
    """Tell whether a relative path from somebody's file stays within the folder that it starts at."""
    return not path.startswith("/") and "\\" not in path and ".." not in path.split("/")


def code_digest(folder: Path) -> str:
    """Hash the names and content of a folder of source files."""
    names = [name for name in files_under(folder) if "__pycache__" not in name]
    return digest([(name, sha256((folder / name).read_bytes())) for name in names])


def require_disk(folder: Path, needed: int) -> None:
    """Refuse to go on unless the folder's disk has this many bytes free."""
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < needed:
        raise UserError(
            f"{folder} has {free / 1e6:,.0f} MB free, and the study needs about {needed / 1e6:,.0f} MB. "
            "Free some space, or move it to a larger disk in the config."
        )


def require_writable(folder: Path) -> None:
    """Raise the OSError that writing there later would."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Write beside `path` and rename, so that no reader ever sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "", "errors": "replace"}
    try:
        with partial.open(mode, **text) as file:
            yield file
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Traversable) -> Any:
    return json.loads(path.read_bytes())


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_jsonl(path: Traversable) -> Iterator[Any]:
    with path.open("rb") as file:
        yield from (json.loads(line) for line in file if line.strip())


def csv_cell(value: object) -> str:
    """Write a value as a cell that no spreadsheet runs as a formula."""
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(round(float(value), 10))
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return "'" + value  # A spreadsheet would run it as a formula.
    return str(value)


def cell_text(cell: str) -> str:
    """Undo `csv_cell`'s guard against formulas."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows([csv_cell(row.get(column)) for column in columns] for row in rows)


def read_csv(path: Traversable) -> Iterator[dict[str, str]]:
    with path.open("r", encoding="utf-8") as file:
        for row in csv.DictReader(file, restval=""):
            yield {column: cell_text(cell) for column, cell in row.items() if column}
