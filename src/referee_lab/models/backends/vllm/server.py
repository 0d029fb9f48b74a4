"""Starting vLLM for one job, and stopping it whatever becomes of that job."""

import asyncio
import itertools
import logging
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp

from referee_lab.models.backends.openai.endpoint import Endpoint
from referee_lab.models.calls import ModelUnavailableError, Prompt, Reply, Sample

log = logging.getLogger(__name__)
_LAST_LINES = 30
_PATIENCE = aiohttp.ClientTimeout(total=5)
_CACHES = {"mm": ("image", "frames"), "prefix": ("prefix", "prompt tokens")}
_CACHE_COUNTER = re.compile(r"^vllm:(mm|prefix)_cache_(hits|queries)_total\S* (\S+)$", re.MULTILINE)
_EXCEPTION = re.compile(r"\b(?:[\w.]*(?:Error|Exception)|error): \S.*")
_POINTS_ELSEWHERE = re.compile(r"initialization failed|root cause|See stack trace|EngineDeadError")


def cause_of_death(lines: Sequence[str]) -> str:
    """Find the engine's own exception in the log. The server's last one only says that the engine failed."""
    found = (_EXCEPTION.search(line) for line in lines if "WARNING" not in line)
    exceptions = [match[0] for match in found if match]
    causes = list(itertools.takewhile(lambda text: not _POINTS_ELSEWHERE.search(text), exceptions))
    last_line = next((line for line in reversed(lines) if line.strip()), "it printed nothing")
    return causes[-1] if causes else next(iter(exceptions), last_line)


def free_port(wanted: int | None) -> int:
    """Return the `wanted` port if it is free, or without one, any that is."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted or 0))
        except OSError:
            raise ModelUnavailableError(f"port {wanted} is taken. Remove `port` to get a free one.") from None
        return int(probe.getsockname()[1])


async def log_hit_rates(port: int) -> None:
    """Log how often the server's caches spared it work, by its own metrics."""
    with suppress(aiohttp.ClientError, TimeoutError):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=_PATIENCE) as response:
            counts = Counter[tuple[str, str]]()
            for cache, kind, count in _CACHE_COUNTER.findall(await response.text()):
                counts[cache, kind] += round(float(count))
        for cache, (name, unit) in _CACHES.items():
            if queries := counts[cache, "queries"]:
                log.info("vLLM's %s cache held %d of %d %s.", name, counts[cache, "hits"], queries, unit)


class VllmServer:
    """A running server. A call that fails because it died ends the asking, with its last words."""

    def __init__(self, watchdog: "subprocess.Popen[bytes]", endpoint: Endpoint, log_file: Path) -> None:
        self._watchdog, self._endpoint, self._log_file = watchdog, endpoint, log_file

    def failure(self, what: str) -> ModelUnavailableError:
        """Log the server's last lines, and return an error that gives the cause."""
        lines = self._log_file.read_text(errors="replace").splitlines()
        log.error("vLLM's last words:\n%s", "\n".join(f"  | {line}" for line in lines[-_LAST_LINES:]))
        message = f"vLLM {what} ({cause_of_death(lines)[:400]}). See {self._log_file}."
        return ModelUnavailableError(message, public=f"vLLM {what}.")

    async def wait_until_healthy(self, port: int, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        async with aiohttp.ClientSession(timeout=_PATIENCE) as session:
            while self._watchdog.poll() is None:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get(f"http://127.0.0.1:{port}/health") as response:
                        if response.status == 200:
                            return
                if time.monotonic() > deadline:
                    raise self.failure(f"was not healthy after {timeout:g} s, its startup_timeout")
                await asyncio.sleep(0.25)
        raise self.failure("stopped before it was healthy")

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        async for sample, reply in self._endpoint.ask(prompt, frames, samples):
            if reply.error and self._watchdog.poll() is not None:
                raise self.failure("stopped during the run")
            yield sample, reply


@contextmanager
def kept_running(
    command: list[str], environment: Mapping[str, str], locks: Sequence[int], log_file: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run the server under a watchdog until the block ends."""
    log.info("Starting vLLM. Its output goes to %s.", log_file)
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("wb") as output:
        watchdog = subprocess.Popen(
            [sys.executable, "-m", "referee_lab.models.backends.vllm.watchdog", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment,
            pass_fds=locks,  # The GPU stays leased until the server is gone, not just the job.
            start_new_session=True,
        )
    try:
        yield watchdog
    finally:
        watchdog.communicate()
