"""Running a program and reading what it cost."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).parent / "programs"
# A child inherits the peak memory of the process that forked it, so a small one stands between.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(f"\\n{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss * 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu: float
    """Of the program and all its children."""
    peak_mb: float
    """Of the largest of them."""
    output: str

    def __str__(self) -> str:
        return f"{self.cpu:.2f} CPU s, {self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


def measure(command: Sequence[object], folder: Path, environment: Mapping[str, str] | None = None) -> Usage:
    with tempfile.TemporaryFile("w+") as output:
        launch, began = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], time.monotonic()
        done = subprocess.run(launch, cwd=folder, env=environment, stdout=output, stderr=output, check=False)
        seconds = time.monotonic() - began
        output.seek(0)
        text, _, last = output.read().rstrip().rpartition("\n")
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{text[-4000:]}")
    cpu, peak = map(float, last.split())
    return Usage(seconds, cpu, peak / 1e6, text.strip())


def medians(runs: Mapping[str, Callable[[], Usage]], rounds: int) -> dict[str, Usage]:
    """The contenders take turns, so that a busy spell on the machine falls on all of them."""
    results = [{name: run() for name, run in runs.items()} for _ in range(rounds)]

    def middle(name: str, field: str) -> float:
        return float(statistics.median(getattr(result[name], field) for result in results))

    return {
        name: Usage(middle(name, "seconds"), middle(name, "cpu"), middle(name, "peak_mb"), usage.output)
        for name, usage in results[-1].items()
    }


def verdict(claim: str, met: bool) -> str:
    return f"{'met' if met else 'MISSED'}: {claim}"
