"""What every script runs inside: the log, plain errors, safe writes to the results, and the job's record."""

import logging
import os
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from referee_lab import events
from referee_lab.config import Clips, file_name
from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.models.client import Client
from referee_lab.pipeline.fingerprint import listing
from referee_lab.pipeline.lifetime import end_with_the_run
from referee_lab.pipeline.params import Setting, Workspace
from referee_lab.pipeline.records import JobRecord, Records, settings_hashes
from referee_lab.provenance.ownership import Ownership
from referee_lab.storage.files import sha256
from referee_lab.storage.paths import Results, frames_folder

log = logging.getLogger("referee_lab")
_ORDERING_INPUTS = "after"
"""The name of a rule's inputs that only make it wait."""


@contextmanager
def reporting(log_file: Path | None = None) -> Iterator[None]:
    """Send messages to the console and the log. A user's error ends the process with no traceback."""
    with exit_on_user_error(log.error):
        events.show_messages(log_file)
        try:
            yield
        except (UserError, OSError):
            raise
        except Exception:
            if log_file:
                with log_file.open("a") as file:
                    traceback.print_exc(file=file)
            raise


def clips_in(table: Path) -> ClipFolder:
    """Open a table of clips, whose keyframes lie beside it."""
    return ClipFolder(table.parent, table)


def _as_paths(files: Any) -> SimpleNamespace:
    named = dict(files.items())
    return SimpleNamespace(
        **{
            key: Path(value) if isinstance(value, str) else [*map(Path, value)]
            for key, value in named.items()
        }
    )


class Job:
    """A rule's named inputs, outputs and params, as paths and typed values.

    Outputs in the results are written to `staged`, and move into place once the job has succeeded.
    """

    def __init__(self, snakemake: Any) -> None:
        workspace: Workspace = snakemake.params.workspace
        # Unlike the rule's name, this stays the same when another workflow imports the rule.
        self.name = Path(snakemake.log[0]).stem
        self.paths, self.cache, self._meter = workspace.paths, workspace.cache, workspace.meter
        self.results, self.staged = self.paths.results, Results(self.paths.staged(self.name))
        self.wildcards, self.resources = snakemake.wildcards, snakemake.resources
        self.params = SimpleNamespace(
            **{
                key: value.value if isinstance(value, Setting) else value
                for key, value in snakemake.params.items()
            }
        )
        self.input, self.output = _as_paths(snakemake.input), _as_paths(snakemake.output)
        for key, path in vars(self.output).items():
            if isinstance(path, Path) and path.is_relative_to(self.results.root):
                setattr(self.output, key, self.staged.root / path.relative_to(self.results.root))
        self.retry = False
        """Set it to have the next run do this job again."""
        self.also_wrote: list[Path] = []
        """Files and folders that the rule cannot name. A change to one of them reruns the job."""

    def client(self, backend: Backend, clips: Clips) -> Client:
        """Return a client that charges the study's meter, and logs any server that it starts."""
        server_log = self.paths.log(f"{self.name}.{file_name(backend.name)}.server")
        return Client(backend, clips.keyframes, server_log, self._meter, max_side=clips.max_side)


@contextmanager
def unrecorded(snakemake: Any, shown_as: str) -> Iterator[Job]:
    """Run a job that leaves no record, such as a batch. The console shows its progress under `shown_as`."""
    # Threads that spin while they wait cost six times the CPU where jobs share their cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    end_with_the_run()
    with reporting(Path(snakemake.log[0])), events.working_on(shown_as):
        yield Job(snakemake)


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """Run a job, move its files into the results, and record what it did."""
    with unrecorded(snakemake, Path(snakemake.log[0]).stem) as job:
        records, ownership, results = Records(job.paths, job.cache), Ownership(job.paths), job.results.root
        outputs = [*map(Path, snakemake.output)]
        if names := [str(path.relative_to(results)) for path in outputs if path.is_relative_to(results)]:
            ownership.recover()
            ownership.refuse_to_replace(names)
        # Snakemake gives a failed job's outputs back under a new date, as if they had been made again.
        if earlier := records.read(job.name):
            records.write(job.name, replace(earlier, retry=True))
        inputs = records.hash_files(_files_read(job))
        shutil.rmtree(job.staged.root, ignore_errors=True)
        job.staged.root.mkdir(parents=True)

        yield job

        published = ownership.publish(job.name, job.staged.root)
        frames = {results / folder for folder in map(frames_folder, published) if folder}
        hashes: dict[str, str | None] = {
            records.name_of(results / name): known
            for name, known in published.items()
            if not frames_folder(name)
        }
        working = [path for path in [*outputs, *job.also_wrote] if records.name_of(path) not in hashes]
        hashes |= records.hash_files(path for path in working if path.is_file())
        # Snakemake makes a `touch` output only after the script.
        hashes |= {records.name_of(path): sha256(b"") for path in working if not path.exists()}
        record = JobRecord(
            wildcards=dict(snakemake.wildcards.items()),
            settings=settings_hashes(dict(snakemake.params.items())),
            inputs=inputs,
            outputs=hashes,
            folders={
                records.name_of(path): listing(path) for path in [*frames, *filter(Path.is_dir, working)]
            },
            retry=job.retry,
        )
        records.write(job.name, record)
        events.emit("done")


def _files_read(job: Job) -> Iterator[Path]:
    for key, value in vars(job.input).items():
        paths = value if isinstance(value, list) else [value]
        if key != _ORDERING_INPUTS:
            yield from (path for path in paths if not path.is_relative_to(job.paths.parts))
