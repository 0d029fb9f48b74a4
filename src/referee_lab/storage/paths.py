"""Where everything of one study is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Generic, TypeVar

from referee_lab.config import file_name
from referee_lab.config.section import beside

DEV_FEATURES = "learned/dev_features.npy"
_FRAMES_FOLDER = re.compile(r"environments/[^/]+/assets/[^/]+/frames/")
# A folder on disk, or the root of an archive that is read without unpacking it.
Place = TypeVar("Place", bound=Traversable)


def workflow_root() -> Path:
    """Return where the Snakefile, config/ and examples/ are: inside a wheel, or else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def frames_folder(name: str) -> str | None:
    """Return the eval's folder of keyframes that a file of the results lies in, if any."""
    match = _FRAMES_FOLDER.match(name)
    return match[0] if match else None


def learned_name(candidate: str) -> str:
    return f"learned/{file_name(candidate)}.json"


def learned_files(candidates: Sequence[str]) -> list[str]:
    """Name the files that these learned candidates are stored in."""
    return [*map(learned_name, candidates), DEV_FEATURES] if candidates else []


def runs_name(task: str, model: str) -> str:
    return f"runs/{task}/{file_name(model)}.jsonl"


def asked_name(task: str, model: str) -> str:
    """Name the file that says which model the runs came from, and what it was asked."""
    return f"asked/{task}/{file_name(model)}.json"


@dataclass(frozen=True)
class Results(Generic[Place]):
    """Names the files of a results folder, or of an archive."""

    root: Place

    def __truediv__(self, name: str) -> Place:
        return self.root / name  # type: ignore[return-value]

    def runs(self, task: str, model: str) -> Place:
        return self / runs_name(task, model)

    def asked(self, task: str, model: str) -> Place:
        return self / asked_name(task, model)

    def environment(self, task: str) -> Place:
        return self / f"environments/{task}"

    def manifest(self, task: str, split: str = "dev") -> Place:
        return self / f"environments/{task}/assets/{split}/manifest.jsonl"


class Paths:
    """The folders of one study: its results, and the working files and logs that belong to them."""

    def __init__(self, results: Path) -> None:
        self.results = Results(results)
        # Beside the results, so that whoever shares them shares their lock, from any working folder.
        self.work = beside(results, ".{}.work")
        self.logs = Path("logs") / beside(results, "{}").name
        self.parts = self.work / "parts"
        """What batches hand to the job that gathers them."""
        self.settings = self.work / "settings"
        self.records = self.work / "records"
        self.written = self.work / "written"
        self.file_hashes = self.work / "file_hashes.json"
        self.shard_hashes = self.work / "shard_hashes.json"
        self.explanation = self.work / "explanation"
        """What a failed job leaves for the results, in a folder for each rule."""

    def settings_file(self, job: str) -> Path:
        # Each has its own folder. Snakemake lists a folder once, and would miss a file that came later.
        return self.settings / job / "settings.json"

    def record(self, job: str) -> Path:
        return self.records / f"{job}.json"

    def staged(self, job: str) -> Path:
        return self.work / "staged" / job

    def clips(self, footage: str) -> Path:
        return self.work / "footage" / footage / "clips.jsonl"

    def audit_input(self, audit: str) -> Path:
        """Return the file from which the labelling app opens an audit."""
        return self.work / "audits" / audit / "input.json"

    def spent(self, audit: str | None) -> Path:
        return self.work / "spent" / (f"audit-{audit}.json" if audit else "study.json")

    def log(self, job: str) -> Path:
        return self.logs / f"{job}.log"
