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
_stage: list[str] = []


class Event(NamedTuple):
    kind: str
    stage: str
    process: int
    text: str
    done: int
    total: int


def emit(kind: str, text: str = "", done: int = 0, total: int = 0) -> None:
    if name := os.environ.get(FILE_VARIABLE):
        event = Event(kind, "".join(_stage[-1:]), os.getpid(), text, done, total)
        with suppress(OSError), Path(name).open("a") as file:  # A full disk is reported where it matters.
            file.write(json.dumps(event) + "\n")


@contextmanager
def working_on(stage: str) -> Iterator[None]:
    _stage.append(stage)
    emit("started")
    try:
        yield
    finally:
        _stage.pop()


def summary(text: str) -> None:
    """A few words for the stage's line."""
    log.info("%s", f"{_stage[-1]}: {text}." if _stage else text)
    emit("summary", text)


def finding(text: str) -> None:
    """What the user ran the pipeline to learn. It is shown when the run ends."""
    log.info("%s", text)
    emit("finding", text)


def next_step(text: str) -> None:
    """Of several, the console shows the last."""
    log.info("Next: %s", text)
    emit("next", text)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        emit("error" if record.levelno >= logging.ERROR else "warning", record.getMessage())


class _Headed(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno == logging.WARNING) + record.getMessage()


def show_messages(log_file: Path | None = None) -> None:
    log.setLevel(logging.INFO)
    log.propagate = False  # lerobot gives the root logger a handler, which would print each line again.
    console = logging.StreamHandler(sys.stderr)
    console.setFormatter(_Headed())
    log.handlers = [console, _Forwarder(logging.WARNING)]
    if log_file:
        log.addHandler(logging.FileHandler(log_file, encoding="utf-8"))
    logging.raiseExceptions = False  # On a full disk the log fails too.
