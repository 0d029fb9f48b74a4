"""A job's record: with which settings it ran, on what, and what it left. The seal and the guard read it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from referee_lab.pipeline.fingerprint import FileHashes, ListedFolder, Listing, holds_the_same_files
from referee_lab.provenance.seal_record import SEALING
from referee_lab.storage.files import digest, read_json, write_text
from referee_lab.storage.paths import Paths


def settings_hashes(params: Mapping[str, Any]) -> dict[str, str]:
    """Hash each setting among a job's params, in the form in which Snakemake keeps it.

    The code is no setting: an edit reruns a rule, but leaves its old outputs true to the config.
    """
    return {
        name: digest(repr(value))
        for name, value in params.items()
        if name != "code" and isinstance(value, str | int | float | None)
    }


@dataclass(frozen=True)
class JobRecord:
    """Its paths start at the working folder, so that it survives moving the study."""

    wildcards: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str | None] = field(default_factory=dict)
    outputs: dict[str, str | None] = field(default_factory=dict)
    folders: dict[str, Listing] = field(default_factory=dict)
    """Outputs that hold too many files to hash."""
    retry: bool = False
    """The job failed, or asked to run again next time."""


class Records:
    """The records of one results folder. A job is named for its rule, with any wildcard after a dot."""

    def __init__(self, paths: Paths, cache: Path) -> None:
        self.paths = paths
        self.hashes = FileHashes(paths.file_hashes, cache)

    def name_of(self, path: str | Path) -> str:
        return os.path.relpath(path, self.paths.work)

    def path_of(self, name: str) -> Path:
        return Path(os.path.normpath(self.paths.work / name))

    def hash_files(self, paths: Iterable[str | Path]) -> dict[str, str | None]:
        return {self.name_of(path): self.hashes.sha256(path) for path in paths}

    def read(self, job: str) -> JobRecord | None:
        try:
            stored = read_json(self.paths.record(job))
            for root, folders in stored["folders"].items():
                stored["folders"][root] = {name: ListedFolder(*row) for name, row in folders.items()}
            return JobRecord(**stored)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def write(self, job: str, record: JobRecord) -> None:
        write_text(self.paths.record(job), json.dumps(vars(record)))

    def changed(self, files: Mapping[str, str | None]) -> list[Path]:
        """Return those of a record's inputs or outputs that are gone, or hold something else now."""
        paths = {self.path_of(name): known for name, known in files.items()}
        return [path for path, known in paths.items() if self.hashes.sha256(path) != known]

    def outputs_are_intact(self, record: JobRecord) -> bool:
        return not self.changed(record.outputs) and all(
            holds_the_same_files(self.path_of(name), listed) for name, listed in record.folders.items()
        )

    def all(self) -> dict[str, JobRecord]:
        """Return every job's record. The seal's is none of them: any run may renew it."""
        jobs = sorted({file.stem for file in self.paths.records.glob("*.json")} - {SEALING})
        found = {job: self.read(job) for job in jobs}
        return {job: record for job, record in found.items() if record}


def upstream_jobs(records: Mapping[str, JobRecord]) -> dict[str, list[str]]:
    """Return, for each job, the jobs that wrote its inputs."""
    writer = {name: job for job, record in records.items() for name in [*record.outputs, *record.folders]}
    return {
        job: sorted({writer[name] for name in record.inputs if name in writer})
        for job, record in records.items()
    }


def current_jobs(
    records: Records, params_now: Callable[[str, Mapping[str, str]], Mapping[str, Any] | None]
) -> set[str]:
    """Return the jobs whose outputs still fit the config and the footage, whether or not a run wants them.

    `params_now` gives a job's params from its name and wildcards, or None if the config has no such job.
    """
    recorded = records.all()
    upstream = upstream_jobs(recorded)

    @cache
    def is_current(job: str) -> bool:
        record = recorded[job]
        if not all(map(is_current, upstream[job])):
            return False
        params = params_now(job, record.wildcards)
        if params is None or settings_hashes(params) != record.settings:
            return False
        return not records.changed(record.inputs) and records.outputs_are_intact(record)

    return set(filter(is_current, recorded))
