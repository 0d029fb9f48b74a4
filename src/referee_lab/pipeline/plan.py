"""What the Snakefile needs to know: which stages are due, and how to split them into jobs.

Making a plan only reads. A stage that is due gets a receipt name that is new to this run, so that
Snakemake finds it missing.
"""

import fcntl
import os
import shutil
import socket
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

import referee_lab.pipeline.stages  # noqa: F401 - declares them
from referee_lab import events
from referee_lab.config import Study, file_name
from referee_lab.errors import UserError
from referee_lab.models.backends import Resources
from referee_lab.pipeline.receipts import renew_stamps
from referee_lab.pipeline.review import Review, Task, set_up
from referee_lab.pipeline.sealing import SEAL, SEAL_FILES, remark_on_the_seal, renew_seal, seal_holds
from referee_lab.pipeline.stage import Batch, Limits, Start
from referee_lab.provenance.ownership import Ownership
from referee_lab.storage.files import read_json, write_json
from referee_lab.storage.paths import Paths


@dataclass(frozen=True)
class Schedule:
    """What the run decided. Its jobs read this back, since on a cluster each makes a plan of its own."""

    run: str
    owner: tuple[str, int]
    gpus: int
    receipts: dict[str, str]
    seal_is_due: bool


class Plan:
    def __init__(self, study: Study, tasks: dict[str, Task], schedule: Schedule) -> None:
        self.study, self.paths, self.tasks, self.schedule = study, Paths(study.results), tasks, schedule
        self._ownership = Ownership(self.paths)
        self._lock: IO[str] | None = None

    @classmethod
    def make(cls, study: Study, gpus: int = 1) -> "Plan":
        review, run = Review(study), os.urandom(4).hex()
        # Only a run may write to the cache, so hashes that are worth keeping call for one.
        seal_is_due = not seal_holds(study, review) or review.inspector.has_hashes_to_remember
        plan = cls(
            study, review.tasks, Schedule(run, (socket.gethostname(), os.getpid()), gpus, {}, seal_is_due)
        )
        due: set[str] = set()
        for name in review.tasks:
            file, receipt = review.current.get(name, (None, None))
            if (
                not receipt
                or receipt.retry
                or due & set(plan.upstream(name))
                or (name == SEAL and seal_is_due)
            ):
                due.add(name)
            plan.schedule.receipts[name] = file.name if file and name not in due else f"{name}.{run}.json"
        return plan

    @classmethod
    def of_running(cls, study: Study) -> "Plan":
        return cls(study, set_up(study), Schedule(**read_json(Paths(study.results).schedule)))

    def upstream(self, stage: str) -> list[str]:
        """An idle stage runs once more if it has files in the results, which takes them away."""
        task = self.tasks[stage]
        lingering = [name for name in task.idle_before if self._ownership.has_written(name)]
        is_due = self.schedule.run in self.schedule.receipts.get(stage, "")
        first = [
            one.name
            for one in task.stage.waits_for
            if is_due and task.needed and self.tasks[one.name].can_run
        ]
        return [*(before.stage.name for before in task.after), *lingering, *first]

    def receipt(self, stage: str) -> Path:
        return self.paths.receipts / self.schedule.receipts[stage]

    def receipts_before(self, stage: str) -> list[Path]:
        return [self.receipt(name) for name in self.upstream(stage)]

    def inputs(self, stage: str) -> list[Path]:
        return [*self.receipts_before(stage), *self.batches(stage)]

    def results(self, stage: str) -> list[Path]:
        return [self.paths.results / name for name in self.tasks[stage].writes if not name.endswith("/")]

    def seal_reminder(self, stage: str) -> list[Path]:
        """An output that no rule reads. It makes a target run, and so the run end with a fresh seal."""
        return [self.part(stage, "unsealed")] if self.schedule.seal_is_due else []

    def part(self, stage: str, name: str) -> Path:
        return self.paths.parts / self.schedule.run / stage / name

    def batches(self, stage: str) -> dict[Path, Batch]:
        task = self.tasks[stage]
        if not task.can_run or not (batches := task.stage.batches):
            return {}
        return {
            self.part(
                stage, f"{file_name(one.model) or 'batch'}.{one.number}-of-{one.of}.{batches.rule}"
            ): one
            for one in batches.split(task.settings, Limits(self.schedule.gpus, self.study.batches))
        }

    def needs(self, stage: str, batch: str | None = None) -> Resources:
        task = self.tasks[stage]
        stated = next(
            (one.resources for part, one in self.batches(stage).items() if part.stem == batch), None
        )
        if not stated and task.stage.needs and not task.impossible:
            stated = task.stage.needs(task.settings, self.schedule.gpus)
        return stated or Resources(threads=1, gpu=0, mem_mb=1000)

    def before_the_seal(self, targets: Collection[str]) -> list[Path]:
        """The receipts of this run's other targets, which the seal must not race with."""
        if not targets or "all" in targets:
            targets = [*targets, *self.study.default_targets]
        wanted, later = {os.path.relpath(target) for target in targets}, {SEAL}
        for name in self.tasks:
            later |= {name} if later & set(self.upstream(name)) else set()
        return [
            self.receipt(name)
            for name in self.tasks
            if name not in later and wanted & {name, *map(os.path.relpath, self.results(name))}
        ]

    def start(self, rules: Iterable[str], runs_here: bool = True) -> None:
        """Refuse what cannot finish, and take the results for this run."""
        stages = [name for name in self.tasks if name in set(rules)]
        if problem := next(filter(None, (self.tasks[name].impossible for name in reversed(stages))), None):
            raise UserError(problem)
        self._take_lock()
        self._ownership.recover()
        if written := [file for name in stages for file in self.tasks[name].writes]:
            self._ownership.refuse_to_replace([*written, *SEAL_FILES])
        for task in (self.tasks[name] for name in stages if self.tasks[name].needed):
            task.stage.check(task.settings, Start(self.paths, frozenset(stages), runs_here))
        shutil.rmtree(self.paths.parts, ignore_errors=True)
        write_json(self.paths.schedule, asdict(self.schedule))
        events.emit("planned")

    def _take_lock(self) -> None:
        """The kernel drops this lock with its holder, so a dead run is never in the way."""
        self.paths.work.mkdir(parents=True, exist_ok=True)
        self._lock = (self.paths.work / "lock").open("a")
        busy = f"another run is writing {self.study.results}. Wait for it, or set another `results`."
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(busy) from None
        kept = (name for name, file in self.schedule.receipts.items() if self.schedule.run not in file)
        if not all(self.receipt(name).exists() for name in kept):  # One ended while this plan was made.
            raise UserError(busy)

    def finish(self) -> None:
        """Whatever the targets were, leave the results sealed."""
        review = Review(self.study, remember=True)
        if not seal_holds(self.study, review):
            renew_seal(self.study, review)
        renew_stamps(self.paths, review.inspector)
        remark_on_the_seal(self.study.results)
        shutil.rmtree(self.paths.parts, ignore_errors=True)
        self.release()

    def keep_failure_report(self) -> None:
        """Snakemake puts back a failed job's earlier outputs, so what explains the failure comes after."""
        for folder in self.paths.explanation.glob("*"):
            self._ownership.publish(folder.name, folder)
        self.release()

    def release(self) -> None:
        if self._lock:
            self._lock.close()
