"""A user's Python function as a predictor. It runs in a process of its own, so it cannot stop the study."""

import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from referee_lab.config import Candidate
from referee_lab.family.replies import Split
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.storage.files import sha256
from referee_lab.storage.records import PairKey

Rows = list[dict[str, Any]]
_WORKER = Path(__file__).with_name("function_worker.py")
_SECONDS_TO_START = 300


class FunctionError(Exception):
    """A function gave no usable scores. The message may be shown in results: it holds no path or key."""


class FrameFiles:
    """Writes keyframes as files, named by their content, for functions to open."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def rows(self, pair: PairKey, folder: ClipFolder, clips: Iterable[Clip]) -> Rows:
        """Describe clips without their answers, in an order that cannot give those away."""
        return [
            {
                "id": clip.id,
                "frames": self._paths(folder, clip),
                "episode": clip.episode,
                "question": pair[0],
                "referee": pair[1],
            }
            for clip in sorted(clips, key=lambda clip: sha256(clip.id.encode()))
        ]

    def training_rows(self, pair: PairKey, train: Split) -> Rows:
        """Describe the training clips that have gold, with all that is known about them."""
        gold = {row.id: row for row in train.gold}
        return [
            row
            | {
                "answer": train.clips[row["id"]].answer,
                "gold": gold[row["id"]].gold,
                "repeats_correct": gold[row["id"]].correct,
                "p_easy": train.p_easy[row["id"]],
            }
            for row in self.rows(pair, train.folder, (train.clips[clip] for clip in gold))
        ]

    def _paths(self, folder: ClipFolder, clip: Clip) -> list[str]:
        paths = [self._folder / f"{content}.jpg" for content in clip.sha256]
        if not all(map(Path.exists, paths)):
            for path, frame in zip(paths, folder.frames(clip), strict=True):
                path.write_bytes(frame)
        return list(map(str, paths))


class FunctionRunner(ExitStack):
    """Calls one function for pair after pair. Its process is started anew only after a hang or a crash."""

    def __init__(self, function: Candidate, log_file: Path) -> None:
        super().__init__()
        self._function, self._log_file = function, log_file
        self._worker: Connection | None = None

    def predict(self, train: Rows, dev: Rows) -> dict[str, float]:
        """Return the function's score of each dev clip that it scored.

        Raises:
            FunctionError: It raised, hung, ended its process, or returned something else than scores.
        """
        try:
            worker = self._worker or self._start()
            worker.send((train, dev))
            if not worker.poll(self._function.timeout):
                self.close()
                raise FunctionError(
                    f"it gave no scores within {self._function.timeout:g} s. "
                    "If it needs longer, raise its `timeout`."
                )
            outcome: dict[str, float] | str = worker.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise FunctionError(
                "its process ended without an answer. It may have run out of memory."
            ) from None
        if isinstance(outcome, str):
            raise FunctionError(outcome)
        return outcome

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        assert self._function.source
        file, name = self._function.source.resolve(), str(self._function.function).rpartition(":")[2]
        command = [sys.executable, "-P", str(_WORKER), str(theirs.fileno()), str(file), name]
        with theirs, self._log_file.open("ab") as output:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, pass_fds=[theirs.fileno()]
            )
        self.enter_context(process)
        self.callback(self._stop, process.pid)
        self._worker = self.enter_context(ours)
        if ours.poll(_SECONDS_TO_START):  # Our own imports do not count towards its time.
            ours.recv()
        return ours

    def _stop(self, pid: int) -> None:
        self._worker = None
        with suppress(psutil.Error):
            worker = psutil.Process(pid)
            for process in (*worker.children(recursive=True), worker):
                with suppress(psutil.Error):
                    process.kill()
