"""Where everything of one study is kept."""

from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Generic, TypeVar

from referee_lab.config import file_name

# A folder on disk, or the root of an archive that is read without unpacking it.
Place = TypeVar("Place", bound=Traversable)


def workflow_root() -> Path:
    """Where the Snakefile, config/ and examples/ are: inside a wheel, or else in the checkout."""
    package = Path(__file__).resolve().parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]


@dataclass(frozen=True)
class Results(Generic[Place]):
    root: Place

    def __truediv__(self, name: str) -> Place:
        return self.root / name  # type: ignore[return-value]

    def runs(self, task: str, model: str) -> Place:
        return self / f"runs/{task}/{file_name(model)}.jsonl"

    def asked(self, task: str, model: str) -> Place:
        """Which model the runs of the same name came from, and what it was asked."""
        return self / f"asked/{task}/{file_name(model)}.json"

    def environment(self, task: str) -> Place:
        return self / f"environments/{task}"

    def manifest(self, task: str) -> Place:
        return self / f"environments/{task}/assets/dev/manifest.jsonl"


class Paths:
    def __init__(self, results: Path) -> None:
        self.results = Results(results)
        named = results if results.name not in ("", "..") else results.resolve()
        # Beside the results, so that whoever shares them shares their lock, from any working folder.
        self.work = named.with_name(f".{named.name}.work")
        self.archives = named.with_name("archives")
        self.logs = Path("logs") / named.name

    def stage(self, stage: str) -> Path:
        """The stage's working files. The folder is emptied when the stage goes out of date."""
        return self.work / stage

    def receipt(self, stage: str) -> Path:
        return self.work / stage / "receipt.json"

    def basis(self, stage: str) -> Path:
        return self.work / f"{stage}.basis"

    def part(self, stage: str, name: str) -> Path:
        """What one batch job hands to the job that gathers the stage."""
        return self.work / stage / "parts" / name

    def log(self, job: str) -> Path:
        return self.logs / f"{job}.log"

    def benchmark(self, job: str) -> Path:
        return self.logs / "benchmarks" / f"{job}.tsv"
