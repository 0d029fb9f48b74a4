"""What every script runs inside: the log, plain errors, safe writes to the results, and the job's record."""

import logging
import os
import shutil
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from referee_lab.config import Clips, file_name
from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.messages import events
from referee_lab.models.backends import Backend
from referee_lab.models.client import Client
from referee_lab.pipeline.lifetime import end_with_the_run
from referee_lab.pipeline.params import JobSettings
from referee_lab.pipeline.records import JobRecord, Records, edited_output
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.safekeeping import keep_sealed_results
from referee_lab.storage.files import sha256
from referee_lab.storage.paths import Results, frames_folder

log = logging.getLogger("referee_lab")
_UNREAD_INPUTS = ("after", "settings")
"""The names of a rule's inputs that only make it wait, or run."""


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


def clips_by_name(tables: Path | Iterable[Path]) -> dict[str, ClipFolder]:
    """Open tables of clips, each under the name of its footage."""
    return {
        table.parent.name: clips_in(table) for table in ([tables] if isinstance(tables, Path) else tables)
    }


def _as_paths(files: Any) -> SimpleNamespace:
    named = dict(files.items())
    return SimpleNamespace(
        **{
            key: Path(value) if isinstance(value, str) else [*map(Path, value)]
            for key, value in named.items()
        }
    )


class Job:
    """A rule's named inputs, outputs and settings, as paths and typed values.

    Outputs in the results are written to `staged`, and move into place once the job has succeeded.
    """

    def __init__(self, snakemake: Any) -> None:
        self.settings: JobSettings = snakemake.params.settings
        self.name, self.params = self.settings.job, SimpleNamespace(**self.settings.values)
        self.workspace, self._log = self.settings.workspace, Path(snakemake.log[0])
        self.paths, self.cache = self.workspace.paths, self.workspace.cache
        self.results, self.staged = self.paths.results, Results(self.paths.staged(self.name))
        self.records = Records(self.paths, self.cache)
        self.wildcards, self.resources = snakemake.wildcards, snakemake.resources
        self.input, self.output = _as_paths(snakemake.input), _as_paths(snakemake.output)
        for key, path in vars(self.output).items():
            if isinstance(path, Path) and path.is_relative_to(self.results.root):
                setattr(self.output, key, self.staged.root / path.relative_to(self.results.root))
        self.retry = False
        """Set it to have the next run do this job again."""
        self.also_wrote: list[Path] = []
        """Files and folders outside the results that the rule cannot name. A change to one reruns the job."""

    def client(self, backend: Backend, clips: Clips) -> Client:
        """Return a client that charges the study's meter, and logs any server that it starts."""
        server_log = self._log.with_suffix(f".{file_name(backend.name)}.server.log")
        return Client(backend, clips.keyframes, server_log, self.workspace.meter, max_side=clips.max_side)

    def files_read(self) -> Iterator[Path]:
        for key, value in vars(self.input).items():
            paths = value if isinstance(value, list) else [value]
            if key not in _UNREAD_INPUTS:
                yield from (path for path in paths if not path.is_relative_to(self.paths.parts))


@contextmanager
def unrecorded(snakemake: Any, shown_as: str) -> Iterator[Job]:
    """Run a job that leaves no record, such as a batch. The console shows its progress under `shown_as`."""
    # Threads that spin while they wait cost six times the CPU where jobs share their cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    end_with_the_run()
    with reporting(Path(snakemake.log[0])), events.working_on(shown_as):
        job = Job(snakemake)
        _refuse_edited_inputs(job)
        yield job


def _refuse_edited_inputs(job: Job) -> None:
    read = {job.records.name_of(path) for path in job.files_read() if path.is_relative_to(job.results.root)}
    for writer, record in job.records.all().items() if read else []:
        if edited := job.records.changed(
            {name: record.outputs[name] for name in read & record.outputs.keys()}
        ):
            raise edited_output(edited[0], writer)


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """Run a job, move its files into the results, and record what it did."""
    settings: JobSettings = snakemake.params.settings
    # Snakemake gives a failed job's outputs back under a new date, as if they had been made again.
    settings_file = SettingsFile(settings.workspace.paths, settings.job)
    with reporting():
        settings_file.ask_to_run_again()
    with unrecorded(snakemake, settings.job) as job:
        records, ownership, results = job.records, Ownership(job.paths), job.results.root
        outputs = [*map(Path, snakemake.output)]
        ownership.require_free(outputs)
        inputs = records.hash_files(job.files_read())
        shutil.rmtree(job.staged.root, ignore_errors=True)
        job.staged.root.mkdir(parents=True)

        yield job

        keep = partial(keep_sealed_results, job.paths, job.cache, job.workspace.archives)
        published = ownership.publish(job.name, job.staged.root, before_changing=keep)
        hashes: dict[str, str | None] = {
            records.name_of(results / name): known
            for name, known in published.items()
            if not frames_folder(name)
        }
        working = [path for path in outputs if records.name_of(path) not in hashes]
        # Snakemake makes a `touch` output only after the script.
        hashes |= {name: known or sha256(b"") for name, known in records.hash_files(working).items()}
        also_wrote = records.hash_files(job.also_wrote)
        records.write(job.name, JobRecord(settings.wildcards, settings.stated, inputs, hashes, also_wrote))
        settings_file.ask_to_run_again(job.retry)
        events.emit("done")
