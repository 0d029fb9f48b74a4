"""One run at a time in a results folder, and no job that outlives its run."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from referee_lab.errors import UserError
from referee_lab.storage.paths import Paths

_OWNERS = "REFEREE_LAB_OWNERS"
"""The environment variable that lists the processes that started this one, each as HOST:PID."""
_SECONDS_BETWEEN_LOOKS = 0.1


def lock_results(paths: Paths) -> BaseFileLock:
    """Take the results for this run. The kernel drops the lock with its holder, unlike Snakemake's own."""
    paths.work.mkdir(parents=True, exist_ok=True)
    lock = FileLock(paths.work / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"another run is writing {paths.results.root}. Wait for it, or set another `results`."
        ) from None
    return lock


def owned_by_this_process() -> dict[str, str]:
    """Return the environment variable that makes the processes started from here end with this one."""
    return {_OWNERS: f"{os.environ.get(_OWNERS, '')} {socket.gethostname()}:{os.getpid()}".strip()}


def end_with_the_run(stop: signal.Signals = signal.SIGKILL) -> None:
    """Signal this process once one of its owners is gone. Otherwise it would go on paying for calls."""
    named = (owner.rpartition(":") for owner in os.environ.get(_OWNERS, "").split())
    pids = [int(pid) for host, _, pid in named if host == socket.gethostname()]

    def watch() -> None:
        with suppress(psutil.Error):
            owners = [psutil.Process(pid) for pid in pids]
            while all(owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE for owner in owners):
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        os.kill(os.getpid(), stop)

    if pids:
        threading.Thread(target=watch, daemon=True).start()
