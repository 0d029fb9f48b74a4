"""A study in a folder of its own, run by the real Snakemake."""

import csv
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from tests.support.forked import run_forked

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "examples" / "simulated-wrist"


def shared_data(name):
    path = Path(os.environ.get("REFEREE_LAB_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        needs(f"the real sample {name} is absent: set REFEREE_LAB_DATA to the folder that holds it")
    return path.resolve()


def needs(reason):
    """CI provides everything, so there a skip would hide a test that never runs."""
    (pytest.fail if os.environ.get("REFEREE_LAB_NO_SKIPS") else pytest.skip)(reason)


def tool_environment(name):
    """A virtual environment that `make peers` builds."""
    folder = Path(os.environ.get("REFEREE_LAB_PEERS", ROOT / ".venv-peers")) / name
    if os.environ.get("REFEREE_LAB_NO_SKIPS"):  # CI builds them while the other tests run.
        wait_until((folder / ".installed").exists, 600)
    if not (folder / "bin" / "python").exists():
        needs(f"the {name} environment is absent: run `make peers`")
    return folder


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def once(tmp_path_factory, name, build):
    """What `build(folder)` returns. pytest's workers share one, and the first to want it builds it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    built = folder.with_suffix(".pickle")
    with FileLock(folder.with_suffix(".lock")):
        if not built.exists():
            built.write_bytes(pickle.dumps(build(folder)))
    return pickle.loads(built.read_bytes())


def jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def _without_job_listings(output):
    noise = r"\[\w{3} \w{3} |localrule|Select|Execute|Finished|Benchmark|Removing temp|Touching|\d+ of \d+ st"
    return re.sub(rf"^((?:{noise}).*\n(    .*\n)*|\n)", "", output, flags=re.MULTILINE)


def _checked(output, status, fails):
    assert (status != 0) == fails, _without_job_listings(output)
    assert "Traceback" not in output, _without_job_listings(output)
    return output


class StudyFolder:
    def __init__(self, folder, url, **config):
        self.folder, self.environment = folder, {}
        self.missing = []  # Packages that `build` cannot import.
        self.python, self.snakefile = sys.executable, ROOT / "Snakefile"
        self.config = {
            "dataset": {"source": str(SAMPLE)},
            "clips": {"count": 12, "keyframes": 2},
            "referee": {"model": "ref"},
            "candidates": ["cand"],
            "models": {
                name: {"backend": "openai", "url": url, "retries": 0} for name in ("ref", "cand", "big")
            },
        } | config

    @property
    def results(self):
        return self.folder / "results"

    def _command(self, arguments):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.config))
        return ["-s", str(self.snakefile), "--cores", "2", *map(str, arguments), "--configfile", "study.yaml"]

    def start(self, *arguments, **options):
        """Start Snakemake as a user does."""
        command = [self.python, "-m", "snakemake", *self._command(arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            command, cwd=self.folder, env=os.environ | self.environment, **streams | options
        )

    def run(self, *arguments, fails=False):
        """Run Snakemake as a user does, with a new Python for it and for each job."""
        process = self.start(*arguments)
        return _checked(process.communicate(timeout=900)[0], process.returncode, fails)

    def build(self, *arguments, fails=False):
        """As `run`, in processes that are forked with their libraries loaded. `ran` then lists the jobs."""
        status, output, self.ran = run_forked(
            self._command(arguments), self.folder, self.environment, self.missing
        )
        return _checked(output, status, fails)

    def table(self, name):
        with (self.results / name).open() as file:
            return list(csv.DictReader(file))

    def json(self, name):
        return json.loads((self.results / name).read_text())

    def runs(self, task="hands_visible", model="ref"):
        return jsonl(self.results / "runs" / task / f"{model}.jsonl")

    def manifest(self, task="hands_visible", split="dev"):
        return jsonl(self.results / "environments" / task / "assets" / split / "manifest.jsonl")

    def hashes(self):
        files = (path for path in self.results.rglob("*") if path.is_file())
        return {str(f.relative_to(self.results)): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}

    def copy(self, folder, url):
        """A finished study with its cache, to be changed without paying for the first run again."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        twin = StudyFolder(folder, url, **json.loads(json.dumps(self.config)))
        for model in twin.config["models"].values():
            model["url"] = url
        return twin
