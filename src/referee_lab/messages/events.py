"""What a run tells the console. Jobs are other processes, even on other hosts, so it goes through a file."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

FILE_VARIABLE = "REFEREE_LAB_EVENTS"
log = logging.getLogger("referee_lab")
_job: list[str] = []


class Event(NamedTuple):
    """One line of the file through which jobs reach the console."""

    kind: str
    job: str
    process: int
    text: str
    done: int
    total: int


def emit(kind: str, text: str = "", done: int = 0, total: int = 0) -> None:
    """Send an event to the console, if `referee-lab run` started this run."""
    if name := os.environ.get(FILE_VARIABLE):
        event = Event(kind, "".join(_job[-1:]), os.getpid(), text, done, total)
        with suppress(OSError), Path(name).open("a") as file:  # A full disk is reported where it matters.
            file.write(json.dumps(event) + "\n")


@contextmanager
def working_on(job: str) -> Iterator[None]:
    """Attribute the events of the block to this job."""
    _job.append(job)
    emit("started")
    try:
        yield
    finally:
        _job.pop()


def summary(text: str) -> None:
    """Give a few words for the job's line on the console."""
    log.info("%s", f"{_job[-1]}: {text}." if _job else text)
    emit("summary", text)


def notice(text: str) -> None:
    """Tell the user something at once."""
    log.info("%s", text)
    emit("notice", text)


def finding(text: str) -> None:
    """State what the user ran the pipeline to learn. It is shown when the run ends."""
    log.info("%s", text)
    emit("finding", text)


def next_step(text: str) -> None:
    """Suggest what to do next. Of several, the console shows the last."""
    log.info("Next: %s", text)
    emit("next", text)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        emit("error" if record.levelno >= logging.ERROR else "warning", record.getMessage())


class _Headed(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        heading = "Warning: " if record.levelno == logging.WARNING else ""
        return heading + record.getMessage()


def show_messages(log_file: Path | None = None) -> None:
    """Send the log to the console and to `log_file`, and warnings to `referee-lab run` too."""
    log.setLevel(logging.INFO)
    log.propagate = False  # lerobot gives the root logger a handler, which would print each line again.
    console = logging.StreamHandler(sys.stderr)
    console.setFormatter(_Headed())
    log.handlers = [console, _Forwarder(logging.WARNING)]
    if log_file:
        log.addHandler(logging.FileHandler(log_file, encoding="utf-8"))
    logging.raiseExceptions = False  # On a full disk the log fails too.
