"""Where each stage stands: what the study asks of it, and whether its receipt still holds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.pipeline.receipts import Receipt, receipts_of, settings_key
from referee_lab.pipeline.stage import STAGES, Output, Stage
from referee_lab.pipeline.stamps import Inspector
from referee_lab.storage.paths import Paths


@dataclass
class Task:
    """A stage, as one study sets it up."""

    stage: Stage[Any]
    settings: Any = None
    impossible: str | None = None
    """Why this study cannot run it."""
    needed: bool = True
    after: list[Output] = field(default_factory=list)
    """The stages that it reads and that have something to do."""
    idle_before: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)

    @property
    def can_run(self) -> bool:
        return self.needed and not self.impossible


def set_up(study: Study) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for name, stage in STAGES.items():
        try:
            settings = stage.reads(study)
        except UserError as error:
            tasks[name] = Task(stage, impossible=str(error))
            continue
        task = tasks[name] = Task(stage, settings, needed=stage.needed(settings))
        for before in stage.after(settings) if task.needed else []:
            if tasks[before.stage.name].needed:
                task.after.append(before)
                task.impossible = task.impossible or tasks[before.stage.name].impossible
            else:
                task.idle_before.append(before.stage.name)
        task.writes = list(stage.writes(settings)) if task.needed else []
    return tasks


class Review:
    def __init__(self, study: Study, remember: bool = False) -> None:
        self.tasks, self.inspector = set_up(study), Inspector(study.cache, remember)
        self.current: dict[str, tuple[Path, Receipt]] = {}
        """The stages whose outputs are what they would write now."""
        paths = Paths(study.results)
        for name in self.tasks:
            file = next(receipts_of(paths, name), None)
            if file and (receipt := Receipt.read(file)) and self._holds(receipt, self.tasks[name], paths):
                self.current[name] = file, receipt

    def _holds(self, receipt: Receipt, task: Task, paths: Paths) -> bool:
        if task.impossible or any(before.stage.name not in self.current for before in task.after):
            return False
        products = {one.stage.name: self.current[one.stage.name][1].product(one.only) for one in task.after}
        return (receipt.key, receipt.upstream) == (settings_key(task.settings), products) and receipt.holds(
            paths, task.stage.watches(task.settings), self.inspector
        )
