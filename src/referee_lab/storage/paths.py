"""Where everything of one study is kept."""

from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Generic, TypeVar

from referee_lab.config import file_name
from referee_lab.config.section import beside

FRAMES = "/assets/dev/frames/"
# A folder on disk, or the root of an archive that is read without unpacking it.
Place = TypeVar("Place", bound=Traversable)


def workflow_root() -> Path:
    """Where the Snakefile, config/ and examples/ are: inside a wheel, or else in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


def runs_name(task: str, model: str) -> str:
    return f"runs/{task}/{file_name(model)}.jsonl"


def asked_name(task: str, model: str) -> str:
    """Says which model the runs of the same name came from, and what it was asked."""
    return f"asked/{task}/{file_name(model)}.json"


@dataclass(frozen=True)
class Results(Generic[Place]):
    root: Place

    def __truediv__(self, name: str) -> Place:
        return self.root / name  # type: ignore[return-value]

    def runs(self, task: str, model: str) -> Place:
        return self / runs_name(task, model)

    def asked(self, task: str, model: str) -> Place:
        return self / asked_name(task, model)

    def environment(self, task: str) -> Place:
        return self / f"environments/{task}"

    def manifest(self, task: str) -> Place:
        return self / f"environments/{task}/assets/dev/manifest.jsonl"


class Paths:
    def __init__(self, results: Path) -> None:
        self.results = Results(results)
        # Beside the results, so that whoever shares them shares their lock, from any working folder.
        self.work = beside(results, ".{}.work")
        self.logs = Path("logs") / beside(results, "{}").name
        self.receipts = self.work / "receipts"
        self.parts = self.work / "parts"
        self.written = self.work / "written"
        self.explanation = self.parts / "explanation"
        """What a failed job leaves for the results, in a folder for each stage."""
        self.schedule = self.work / "schedule.json"

    def stage(self, stage: str) -> Path:
        return self.work / stage

    def staged(self, stage: str) -> Path:
        return self.work / "staged" / stage

    def spent(self, audit: str | None) -> Path:
        return self.work / "spent" / (f"audit-{audit}.json" if audit else "study.json")

    def log(self, job: str) -> Path:
        return self.logs / f"{job}.log"

    def benchmark(self, job: str) -> Path:
        return self.logs / "benchmarks" / f"{job}.tsv"
