"""A study in a scratch folder, and the scripted server that it asks."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.measuring import PROGRAMS, Usage, measure
from referee_lab.files import Row, write_json
from referee_lab.paths import workflow_root


@dataclass
class Server:
    url: str

    def take(self) -> Row:
        """What it served since the last time."""
        with build_opener(ProxyHandler({})).open(f"{self.url}/take") as response:
            return dict(json.load(response))

    def models(self, concurrency: int = 64) -> Row:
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
    shutil.rmtree(folder / ".cache/referee-lab/v1/replies", ignore_errors=True)


def snakemake(
    folder: Path, config: Row, *arguments: str, environment: Mapping[str, str] | None = None
) -> Usage:
    write_json(folder / "study.json", config)
    command = [sys.executable, "-m", "snakemake", "-s", workflow_root() / "Snakefile", "--cores", "all"]
    return measure([*command, *arguments, "--configfile", "study.json"], folder, environment)
