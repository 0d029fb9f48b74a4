"""A stage's receipt: with which settings it ran, on what, and what it left.

Snakemake misses changed content under an old date, edits to imported modules, and anything at all once
.snakemake/ is gone. So we check receipts, and Snakemake only sees that one is missing.
"""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee_lab.models.backends import Backend
from referee_lab.pipeline.stamps import Inspector, Listed, Listing, Stamp, holds_the_same_files
from referee_lab.storage.files import code_digest, digest, read_json, write_text
from referee_lab.storage.paths import Paths


@cache
def code_version() -> str:
    return code_digest(Path(__file__).parents[1])


def _plain(value: Any) -> Any:
    if isinstance(value, Backend):  # Its address, concurrency and the like change no answer.
        return value.name, value.settings()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        return type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value) if f.compare}
    if isinstance(value, Path | range):
        return str(value)
    raise TypeError(f"{type(value)} cannot be a stage's setting")


def settings_key(settings: object) -> str:
    """A dataclass's field with `compare=False` is left out: it may steer the job, but not its output."""
    return digest(code_version(), json.dumps(settings, default=_plain, sort_keys=True))


@dataclass(frozen=True)
class Receipt:
    key: str
    retry: bool
    upstream: dict[str, str]
    """The `product` of each stage that it read."""
    watched: dict[str, Stamp]
    files: dict[str, Stamp]
    """What it wrote, by the path from the working folder."""
    folders: dict[str, Listing]
    """Those that have too many files to stamp."""

    def product(self, only: str | None = None) -> str:
        """The same whenever the stage wrote the same, so that a rerun alone outdates nothing."""
        wanted = (name for name in self.files if only in (None, name.rpartition("/")[2]))
        return digest([self.files[name].sha256 for name in sorted(wanted)])

    def holds(self, paths: Paths, watched: Iterable[Path], inspector: Inspector) -> bool:
        work = paths.work.resolve()
        return (
            set(map(str, watched)) == self.watched.keys()
            and all(inspector.holds(path, stamp) for path, stamp in self.watched.items())
            and all(inspector.holds(work / name, stamp) for name, stamp in self.files.items())
            and all(holds_the_same_files(work / name, known) for name, known in self.folders.items())
        )

    def write(self, path: Path) -> None:
        write_text(path, json.dumps(vars(self)))

    @classmethod
    def read(cls, path: Path) -> "Receipt | None":
        try:
            stored = read_json(path)
            for part in ("watched", "files"):
                stored[part] = {name: Stamp(*stamp) for name, stamp in stored[part].items()}
            for root, known in stored["folders"].items():
                stored["folders"][root] = {name: Listed(*one) for name, one in known.items()}
            return cls(**stored)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None


def renew_stamps(paths: Paths, inspector: Inspector) -> None:
    """Snakemake touches a job's outputs after it. Unless that is noted, every plan would hash them again."""
    work = paths.work.resolve()
    for file in paths.receipts.glob("*.json"):
        if receipt := Receipt.read(file):
            files = {name: inspector.renewed(work / name, stamp) for name, stamp in receipt.files.items()}
            if files != receipt.files:
                dates = file.stat()  # To Snakemake, a newer receipt would make all later stages due.
                replace(receipt, files=files).write(file)
                os.utime(file, ns=(dates.st_atime_ns, dates.st_mtime_ns))


def from_work(paths: Paths, path: Path) -> str:
    """A name that survives moving the study."""
    return os.path.relpath(path.parent.resolve() / path.name, paths.work.resolve())


def receipts_of(paths: Paths, stage: str) -> Iterator[Path]:
    return paths.receipts.glob(f"{stage}.*.json")
