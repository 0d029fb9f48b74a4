"""What every rule's script runs inside: the study, a log, plain errors, and the stage's receipt."""

import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from referee_lab.config import Study
from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.files import write_text
from referee_lab.footage.clips import ClipFolder
from referee_lab.paths import Paths, Results
from referee_lab.pipeline.plan import OWNER_VARIABLE
from referee_lab.pipeline.receipts import write_receipt
from referee_lab.pipeline.stages import OPTIONAL, basis, clips_for

log = logging.getLogger("referee_lab")


@dataclass
class Job:
    study: Study
    paths: Paths
    stage: str
    batch: int = 0
    batches: int = 1
    retry: bool = False
    """Set it to have the next run do this stage again."""
    also_covers: Sequence[Path] = ()
    """Files besides its outputs whose change makes this stage stale."""

    @property
    def results(self) -> Results[Path]:
        return self.paths.results

    @property
    def folder(self) -> Path:
        return self.paths.stage(self.stage)

    @property
    def clips(self) -> ClipFolder:
        return clips_for(self.study, self.paths, self.stage)


def _die_with_the_run() -> None:
    """After a kill -9 of Snakemake alone, a job would go on calling models and hold its GPU."""
    host, _, pid = os.environ.get(OWNER_VARIABLE, "").partition(" ")
    if host != socket.gethostname() or not psutil.pid_exists(int(pid)):
        return
    owner = psutil.Process(int(pid))

    def watch() -> None:
        try:
            while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        finally:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def _log_to(file: Path) -> None:
    log.setLevel(logging.INFO)
    log.propagate = False  # lerobot gives the root logger a handler, which would print each line again.
    log.addHandler(logging.StreamHandler(sys.stderr))
    log.addHandler(logging.FileHandler(file, encoding="utf-8"))
    logging.raiseExceptions = False  # On a full disk the log fails too.


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    _die_with_the_run()
    with exit_on_user_error(log.error):
        _log_to(Path(snakemake.log[0]))
        study, wildcards = Study.model_validate(snakemake.config), snakemake.wildcards
        stage = wildcards.get("stage", snakemake.rule)
        job = Job(
            study,
            Paths(study.results),
            stage,
            int(wildcards.get("batch", 0)),
            int(wildcards.get("batches", 1)),
        )
        # Read now: if another run takes over meanwhile, this job's receipt must not pass for its own.
        key = (job.folder / "key").read_text() if snakemake.output.get("receipt") else None
        try:
            yield job
        except (UserError, OSError):
            raise
        except Exception:
            with Path(snakemake.log[0]).open("a") as file:
                traceback.print_exc(file=file)
            raise
        if key and stage in OPTIONAL:
            write_text(job.paths.basis(stage), basis(study, stage))
        if key:
            upstream = [Path(receipt).parent.name for receipt in snakemake.input.get("upstream", [])]
            write_receipt(
                job.paths, stage, key, upstream, [*map(Path, snakemake.output), *job.also_covers], job.retry
            )
