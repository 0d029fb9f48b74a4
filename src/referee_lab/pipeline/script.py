"""What every rule's script runs inside: the plan, a log and plain errors."""

import logging
import os
import signal
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from referee_lab import events
from referee_lab.config import Study
from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.pipeline.plan import Plan

log = logging.getLogger("referee_lab")


def _die_with_the_run(host: str, pid: int) -> None:
    """After a kill -9 of Snakemake alone, a job would go on calling models and hold its GPU."""
    if host != socket.gethostname():
        return

    def watch() -> None:
        try:
            owner = psutil.Process(pid)
            while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        finally:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def reporting(log_file: Path | None = None) -> Iterator[None]:
    """Messages go to the console and the log, and a user's error ends the process with no traceback."""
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


@contextmanager
def running(snakemake: Any) -> Iterator[Plan]:
    # Threads that spin while they wait cost six times the CPU where jobs share their cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with reporting(Path(snakemake.log[0])):
        plan = Plan.of_running(Study.model_validate(snakemake.config))
        _die_with_the_run(*plan.schedule.owner)
        yield plan
