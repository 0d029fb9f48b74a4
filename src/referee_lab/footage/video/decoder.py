"""Decodes in a process of its own, so that a hang or a crash costs one episode and not the job."""

import logging
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np
import psutil
from numpy.typing import NDArray
from PIL import Image, ImageOps

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.timeline import FrameTimes, Times

log = logging.getLogger(__name__)
_DEATHS_PER_EPISODE = 3
# A file that hangs would otherwise cost a timeout for each of its episodes.
_TRIES_TO_OPEN = 2
_SECONDS_BETWEEN_LOOKS = 0.25
_KILLED = "the decoder was killed"


def require_usable(source: Source, episode: Episode) -> None:
    """Raise UnusableEpisodeError if the metadata or a missing file rules the episode out."""
    if episode.problem:
        raise UnusableEpisodeError(episode.problem)
    if not source.exists(episode.file):
        raise UnusableEpisodeError(f"{episode.file} is missing")


def at_one_size(frames: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.uint8]]:
    """Letterbox the frames to the first one's size, as a player does when a video's size changes."""
    fitted = []
    for frame in frames:
        if frame.shape != frames[0].shape:
            height, width = frames[0].shape[:2]
            frame = np.asarray(ImageOps.pad(Image.fromarray(frame), (width, height)))
        fitted.append(frame)
    return fitted


def start_decoder(connection: Connection, library: str) -> subprocess.Popen[bytes]:
    """Start the worker process on its end of the connection."""
    command = [sys.executable, "-m", "referee_lab.footage.video.worker", str(connection.fileno()), library]
    return subprocess.Popen(command, pass_fds=[connection.fileno()], stderr=subprocess.DEVNULL)


def answers_in_time(connection: Connection, pid: int, timeout: float) -> bool:
    """Wait for the worker's next message, until it has computed or stood still for `timeout` seconds.

    The time that it waits for a core or for the disk does not count, so a busy machine makes no hang.
    """
    if connection.poll(_SECONDS_BETWEEN_LOOKS):
        return True
    with suppress(psutil.NoSuchProcess):  # Reading from the connection then fails.
        worker, still = psutil.Process(pid), 0.0
        cpu_at_first = cpu = sum(worker.cpu_times()[:2])
        while not connection.poll(_SECONDS_BETWEEN_LOOKS):
            cpu_before, cpu = cpu, sum(worker.cpu_times()[:2])
            is_busy = cpu > cpu_before or worker.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
            still = 0.0 if is_busy else still + _SECONDS_BETWEEN_LOOKS
            if max(cpu - cpu_at_first, still) >= timeout:
                return False
    return True


class Decoder:
    """Asks a worker process for an episode's times and frames, and replaces it if it hangs or dies."""

    def __init__(
        self, source: Source, library: str = "auto", timeout: float = 60, tagged_colours: bool = True
    ) -> None:
        self._tagged_colours = tagged_colours
        self._source, self._library, self._timeout = source, library, timeout
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._unopenable: dict[str, list[str]] = {}
        self._deaths: Counter[Episode] = Counter()
        self._noted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def timeline(self, episode: Episode) -> FrameTimes:
        """Return when the episode's frames play."""
        timeline: FrameTimes = self._request(episode, "timeline")[0]
        return timeline

    def times(self, episode: Episode) -> Times:
        """Return when each frame starts on a player's clock, and then when the last one ends."""
        times, lead_in = self.timeline(episode)
        return times + lead_in

    def sync_frame(self, episode: Episode, span: range) -> int | None:
        """Find the frame nearest to the span's middle that decodes by itself, if the span has one."""
        index: int | None = self._request(episode, "sync_frame", span)[0]
        return index

    def frames(
        self, episode: Episode, indices: Sequence[int], max_side: int | None = None
    ) -> list[NDArray[np.uint8]]:
        """Decode the frames at `indices` as 8-bit RGB of one size, with no side over `max_side`."""
        return at_one_size(self._request(episode, "frames", list(indices), max_side))

    def _connection(self) -> Connection:
        if self._running is None:
            ours, theirs = Pipe()
            with theirs:
                self._running = start_decoder(theirs, self._library), ours
        return self._running[1]

    def close(self) -> None:
        """Stop the worker. The next request starts another."""
        if self._running:
            process, connection = self._running
            process.kill()
            process.wait()
            connection.close()
        self._running = None

    def _request(self, episode: Episode, method: str, *arguments: object) -> list[Any]:
        if len(earlier := self._unopenable.get(episode.file, [])) >= _TRIES_TO_OPEN:
            raise UnusableEpisodeError(earlier[-1])
        if self._deaths[episode] >= _DEATHS_PER_EPISODE:
            raise UnusableEpisodeError(
                f"{episode.file} cannot be decoded: the decoder keeps hanging or crashing"
            )
        path = self._source.on_disk(episode.file)
        items, opened = list[Any](), False
        with self._source.open(episode.file) as file:
            connection = self._connection()
            request = path or file.seek(0, os.SEEK_END), episode, self._tagged_colours, method, arguments
            with suppress(ConnectionError):  # `_receive` reports a worker that has died.
                connection.send(request)
            while True:
                kind, value = self._receive(connection)
                if kind == "done":
                    return items
                if kind == "failed":
                    break
                if kind == "read":  # Served here, so that a slow network never counts as a hang.
                    file.seek(value[0])
                    data = file.read(value[1] - value[0])
                    with suppress(ConnectionError):
                        connection.send_bytes(data)
                if kind == "note":
                    self._note(episode, value)
                if kind == "opened":
                    opened = True
                if kind == "item":
                    items.append(value)
        if self._running is None:
            if self._library == "decord":
                self._library = "pyav"
                self._note(episode, value)
                return self._request(episode, method, *arguments)
            self._deaths[episode] += 1
            if self._deaths[episode] == 1:  # The footage is blamed only if a fresh worker fares no better.
                return self._request(episode, method, *arguments)
            if value == _KILLED:
                raise UserError(
                    f"{episode.file}: the system killed the decoder twice, as it does when memory runs out. "
                    "Free some memory, or lower --cores, and run the same command again."
                )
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
        assert self._running
        process = self._running[0]
        try:
            if answers_in_time(connection, process.pid, self._timeout):
                message: tuple[str, Any] = connection.recv()
                return message
            cause = f"the decoder hung for {self._timeout:g} s (dataset.decode_timeout)"
        except (EOFError, ConnectionError):
            cause = _KILLED if process.wait() == -signal.SIGKILL else "the decoder crashed"
        self.close()
        return "failed", cause
