"""Decoding in a process of its own, so that a hang or a crash costs one episode and not the job."""

import logging
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source

log = logging.getLogger(__name__)
_DEATHS_PER_EPISODE = 3


class UnusableEpisodeError(Exception):
    """The message is the reason that the episode is listed with."""


def require_usable(source: Source, episode: Episode) -> None:
    if episode.problem:
        raise UnusableEpisodeError(episode.problem)
    if not source.exists(episode.file):
        raise UnusableEpisodeError(f"{episode.file} is missing")


def start_decoder(connection: Connection, library: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "referee_lab.footage.video.worker", str(connection.fileno()), library]
    return subprocess.Popen(command, pass_fds=[connection.fileno()], stderr=subprocess.DEVNULL)


class Decoder:
    def __init__(self, source: Source, library: str = "auto", timeout: float = 60) -> None:
        self._source, self._library, self._timeout = source, library, timeout
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._unopenable: dict[str, list[str]] = {}
        self._deaths: Counter[Episode] = Counter()
        self._noted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def times(self, episode: Episode) -> NDArray[np.float64]:
        times: NDArray[np.float64] = self._request(episode, None, None)[0]
        return times

    def frames(
        self, episode: Episode, indices: Sequence[int], max_side: int | None = None
    ) -> list[NDArray[np.uint8]]:
        frames = self._request(episode, list(indices), max_side)
        if len({frame.shape for frame in frames}) > 1:
            raise UnusableEpisodeError(f"{episode.file} changes its frame size midway")
        return frames

    def _connection(self) -> Connection:
        if self._running is None:
            ours, theirs = Pipe()
            with theirs:
                self._running = start_decoder(theirs, self._library), ours
        return self._running[1]

    def close(self) -> None:
        if self._running:
            process, connection = self._running
            process.kill()
            process.wait()
            connection.close()
        self._running = None

    def _request(self, episode: Episode, indices: list[int] | None, max_side: int | None) -> list[Any]:
        # A file that hangs would otherwise cost a timeout for each of its episodes. Once may be bad luck.
        if len(earlier := self._unopenable.get(episode.file, [])) >= 2:
            raise UnusableEpisodeError(earlier[-1])
        if self._deaths[episode] >= _DEATHS_PER_EPISODE:
            raise UnusableEpisodeError(
                f"{episode.file} cannot be decoded: the decoder keeps hanging or crashing"
            )
        path = self._source.on_disk(episode.file)
        items, opened = list[Any](), False
        with self._source.open(episode.file) as file:
            connection = self._connection()
            connection.send((path or file.seek(0, os.SEEK_END), episode, indices, max_side))
            while True:
                kind, value = self._receive(connection)
                if kind == "done":
                    return items
                if kind == "failed":
                    break
                if kind == "read":  # Served here, so that a slow network never counts as a hang.
                    file.seek(value[0])
                    connection.send_bytes(file.read(value[1] - value[0]))
                if kind == "note":
                    self._note(episode, value)
                opened |= kind == "opened"
                items += [value] if kind == "item" else []
        if self._running is None:
            if self._library == "decord":
                self._library = "pyav"
                self._note(episode, value)
                return self._request(episode, indices, max_side)
            self._deaths[episode] += 1
        cause = " ".join(value.split("\n")[0].split("] ")[-1].split())
        cause = cause.replace(str(path.resolve()), episode.file) if path else cause
        reason = f"{episode.file} cannot be decoded: {cause}"
        if not opened:
            self._unopenable[episode.file] = [*earlier, reason]
        raise UnusableEpisodeError(reason)

    def _note(self, episode: Episode, cause: str) -> None:
        if not self._noted:
            log.warning("%s: %s, so PyAV decodes such files.", episode.file, cause)
        self._noted = True

    def _receive(self, connection: Connection) -> tuple[str, Any]:
        try:
            if connection.poll(self._timeout):
                message: tuple[str, Any] = connection.recv()
                return message
            cause = f"the decoder hung for {self._timeout:g} s (dataset.decode_timeout)"
        except (EOFError, ConnectionError):
            cause = "the decoder crashed"
        self.close()
        return "failed", cause
