"""Runs a user's function for `FunctionRunner`: python function_worker.py DESCRIPTOR FILE NAME

Each message is the rows of train and dev. The answer is the scores by id, or the reason that there are none.
"""

import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

DEV_COLUMNS = ["id", "frames", "episode", "question", "referee"]
TRAIN_COLUMNS = [*DEV_COLUMNS, "answer", "gold", "repeats_correct", "p_easy"]


class MisfitError(Exception):
    """The function is missing, or what it returned is not a score for each clip."""


@cache
def load(file: Path, name: str) -> Callable[[pd.DataFrame, pd.DataFrame], Any]:
    """Import the file as Python would a module, so that it can import the files beside it."""
    sys.path.insert(0, str(file.parent))
    module_name = f"{file.stem}_" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(module_name, file)
    assert spec
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    # From its source: cached bytecode misses an edit that keeps the size and falls in the same second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    if not callable(function := getattr(module, name, None)):
        raise MisfitError(f"{file.name} has no function named {name}. Add def {name}(train, dev).")
    return function  # type: ignore[no-any-return]


def scores_by_id(returned: Any, dev: pd.DataFrame) -> dict[str, float]:
    """Match what the function returned with dev's rows: a Series by its labels, and all else by order."""
    if isinstance(returned, dict):
        returned = pd.Series(returned)
    if isinstance(returned, pd.Series | pd.DataFrame) and len(returned) == len(dev):
        for labels in (dev.index, dev["id"]):
            if set(returned.index) == set(labels):
                returned = returned.loc[labels]
                break
    try:
        scores = np.asarray(returned, dtype=float)
    except (TypeError, ValueError):
        scores = np.array(np.nan)
    if not scores.ndim:
        raise MisfitError(f"it returned a {type(returned).__name__}. Return a number for each row of dev.")
    if scores.size != len(scores):
        raise MisfitError("it returned several columns. Return only the chance of hard, as in chances[:, 1].")
    if len(scores) != len(dev):
        raise MisfitError(
            f"it returned {len(scores):,} scores, and dev has {len(dev):,} rows. Return one for each."
        )
    pairs = zip(dev["id"], scores.ravel().tolist(), strict=True)
    if not (finite := {clip: score for clip, score in pairs if np.isfinite(score)}):
        raise MisfitError("none of its scores is a finite number.")
    return finite


def answer(file: Path, name: str, train_rows: list[Any], dev_rows: list[Any]) -> dict[str, float] | str:
    train = pd.DataFrame(train_rows, columns=TRAIN_COLUMNS).astype({"p_easy": float})
    dev = pd.DataFrame(dev_rows, columns=DEV_COLUMNS)
    try:
        returned = load(file, name)(train, dev)
        # The function may have sorted dev in place, or dropped its rows or columns.
        if "id" not in dev or len(dev) != len(dev_rows):
            dev = pd.DataFrame(dev_rows)
        return scores_by_id(returned, dev)
    except MisfitError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        # Its message stays in the log, since it may hold a path or a key.
        lines = [
            step.lineno for step in traceback.extract_tb(error.__traceback__) if step.filename == str(file)
        ]
        place = f", at line {lines[-1]} of {file.name}" if lines else ""
        return f"it raised {type(error).__name__}{place}."
    finally:
        sys.stdout.flush()


def end_with_the_job() -> None:
    """Exit once the job's end of the standard input closes, as it does even under kill -9."""
    job = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(job, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    end_with_the_job()
    sys.dont_write_bytecode = True
    with Connection(int(sys.argv[1])) as pipe:
        pipe.send("ready")
        while True:
            pipe.send(answer(Path(sys.argv[2]), sys.argv[3], *pipe.recv()))
