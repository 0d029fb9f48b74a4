"""A study in a scratch folder, and the scripted server that it asks."""

import csv
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from benchmarks.measuring import PROGRAMS, Usage, measure
from referee_lab.storage.files import write_json
from referee_lab.storage.paths import workflow_root

EARLIER_RELEASE = "db651c9"


@dataclass
class Server:
    url: str

    def take(self) -> dict[str, Any]:
        """What it served since the last time."""
        with build_opener(ProxyHandler({})).open(f"{self.url}/take") as response:
            return dict(json.load(response))

    def models(self, concurrency: int = 64) -> dict[str, Any]:
        model = {"backend": "openai", "url": self.url, "concurrency": concurrency}
        return {"referee": {"model": "ref"}, "models": {"ref": model, "cand": model}}


@contextmanager
def serving(delay: float, slots: int = 64) -> Iterator[Server]:
    command = [sys.executable, str(PROGRAMS / "slot_server.py"), str(delay), str(slots)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(process.stdout.readline().strip())
        finally:
            process.terminate()


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def forget_replies(folder: Path) -> None:
    shutil.rmtree(folder / ".cache/referee-lab/v2/replies", ignore_errors=True)


def earlier_release(scratch: Path) -> Path:
    """Unpack the release that some benchmarks take as their peer."""
    if not (checkout := scratch / EARLIER_RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", EARLIER_RELEASE], cwd=workflow_root())
        subprocess.run(["tar", "-x"], input=archive, cwd=fresh(checkout), check=True)
    return checkout


def using(checkout: Path | None) -> dict[str, str]:
    """Return the environment in which Python imports that checkout, by default this one."""
    return os.environ | {"PYTHONPATH": str((checkout or workflow_root()) / "src")}


def snakemake(
    folder: Path,
    config: dict[str, Any],
    *arguments: str,
    checkout: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Usage:
    write_json(folder / "study.json", config)
    snakefile = (checkout or workflow_root()) / "Snakefile"
    command = [sys.executable, "-m", "snakemake", "-s", snakefile, "--cores", "all"]
    variables = {**using(checkout), **(environment or {})}
    return measure([*command, *arguments, "--configfile", "study.json"], folder, variables)


def referee_lab_run(folder: Path, config: dict[str, Any], *arguments: str) -> Usage:
    """Time the command that users run."""
    write_json(folder / "study.json", config)
    command = [sys.executable, "-m", "referee_lab", "run", *arguments, "--configfile", "study.json"]
    return measure(command, folder, using(None))


def _stages(folder: Path) -> dict[str, tuple[float, float]]:
    """Seconds over all of a stage's jobs, and the MB of its largest, as Snakemake sampled them."""
    totals: dict[str, tuple[float, float]] = defaultdict(lambda: (0, 0))
    for file in sorted((folder / "logs/results/benchmarks").iterdir(), key=lambda file: file.stat().st_mtime):
        [row] = csv.DictReader(file.read_text().splitlines(), delimiter="\t")
        seconds, memory = totals[stage := file.name.partition(".")[0]]
        totals[stage] = seconds + float(row["s"]), max(memory, float(row["max_rss"].replace("NA", "0")))
    return totals


def stage_usage(small: Path, large: Path) -> Iterator[str]:
    before = _stages(small)
    for stage, (seconds, memory) in _stages(large).items():
        was = before[stage][0]  # A small pool is cut with no batches, so it lacks that stage.
        growth = f" ({seconds / was:.1f}x)" if was else ""
        yield f"{stage}: {was:.1f} s to {seconds:.1f} s{growth}, {memory:,.0f} MiB"
