"""A job's record: with which settings it ran, on what, and what it left."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.pipeline.fingerprint import FileHashes
from referee_lab.storage.files import digest, files_under, read_json, write_text
from referee_lab.storage.paths import Paths


@dataclass(frozen=True)
class JobRecord:
    """Its paths start at the working folder, so that it survives moving the study."""

    wildcards: list[str]
    settings: dict[str, Any]
    inputs: dict[str, str | None]
    outputs: dict[str, str | None]
    also_wrote: dict[str, str | None]
    """What lies outside the results, and the rule cannot name."""


def edited_output(path: Path, job: str) -> UserError:
    """Return the refusal of a file that no longer holds what its job wrote."""
    rule = job.partition(".")[0]
    if not path.exists():
        return UserError(f"{path} is gone. Add `--forcerun {rule}` to write it again.")
    return UserError(
        f"{path} was changed after `{rule}` wrote it. Keep a copy of any edits of yours, and add "
        f"`--forcerun {rule}` to write it again."
    )


class Records:
    """The records of one results folder, by job."""

    def __init__(self, paths: Paths, cache: Path) -> None:
        self.paths = paths
        self.hashes = FileHashes(paths.file_hashes, cache)

    def name_of(self, path: str | Path) -> str:
        return os.path.relpath(path, self.paths.work)

    def path_of(self, name: str) -> Path:
        return Path(os.path.normpath(self.paths.work / name))

    def hash_files(self, paths: Iterable[Path]) -> dict[str, str | None]:
        return {self.name_of(path): self._hash(path) for path in paths}

    def _hash(self, path: Path) -> str | None:
        """Hash a file's content, or the names in a folder, whose files may be too large to read."""
        return digest(files_under(path)) if path.is_dir() else self.hashes.sha256(path)

    def read(self, job: str) -> JobRecord | None:
        try:
            return JobRecord(**read_json(self.paths.record(job)))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, job: str, record: JobRecord) -> None:
        write_text(self.paths.record(job), json.dumps(vars(record)))

    def all(self) -> dict[str, JobRecord]:
        found = {file.stem: self.read(file.stem) for file in sorted(self.paths.records.glob("*.json"))}
        return {job: record for job, record in found.items() if record}

    def changed(self, files: Mapping[str, str | None]) -> list[Path]:
        """Return those of a record's files that are gone, or hold something else now."""
        paths = {self.path_of(name): known for name, known in files.items()}
        return [path for path, known in paths.items() if self._hash(path) != known]
