"""What the Snakefile needs to know: which stages are out of date, and how to split them into jobs."""

import fcntl
import math
import os
import shutil
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from referee_lab.config import OpenAIModel, Study, TransformersModel, file_name, gpus_needed
from referee_lab.errors import UserError
from referee_lab.family.questions import passes, question_task, router_task
from referee_lab.files import code_digest, digest, write_text
from referee_lab.paths import Paths, workflow_root
from referee_lab.pipeline.receipts import valid_run
from referee_lab.pipeline.stages import role_of, stages

OWNER_VARIABLE = "REFEREE_LAB_RUN"
_CLIPS_PER_BATCH = 1000
_MOST_BATCHES = 32
_UNKNOWN_SIZE_BATCHES = 4
_CLIPS_PER_GPU = 250


class Plan:
    def __init__(self, study: Study, gpus: int = 1) -> None:
        self.study, self.paths, self._gpus = study, Paths(study.results), gpus
        self._stages = stages(study)
        self._unclaimed: set[str] = set()
        self._lock: IO[str] | None = None

    def review(self, dry_run: bool) -> None:
        """Find the stale stages and withdraw their receipts. A dry run, or a second one, changes nothing."""
        if not dry_run:
            self._take_lock()
        code = [code_digest(Path(__file__).parents[1]), code_digest(workflow_root() / "workflow" / "scripts")]
        runs: dict[str, str | None] = {}
        for name, stage in self._stages.items():
            key = digest(code, stage.settings)
            runs[name] = valid_run(self.paths, name, key, {before: runs[before] for before in stage.upstream})
            if runs[name] is None and self._lock:
                self.paths.receipt(name).unlink(missing_ok=True)
                shutil.rmtree(self.paths.stage(name), ignore_errors=True)
                write_text(self.paths.stage(name) / "key", key)
            elif runs[name] is None:
                self._unclaimed.add(name)

    def _take_lock(self) -> None:
        """The kernel drops this lock with its holder, so a dead run is never in the way."""
        self.paths.work.mkdir(parents=True, exist_ok=True)
        lock = (self.paths.work / "lock").open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return
        self._lock = lock
        os.environ[OWNER_VARIABLE] = f"{socket.gethostname()} {os.getpid()}"

    def start(self, jobs: Iterable[Any], runs_here: bool) -> None:
        from referee_lab.pipeline.preflight import preflight

        if self._lock is None:
            raise UserError(
                f"another run is writing {self.study.results}. Wait for it, or set another `results`."
            )
        jobs = list(jobs)
        asked = {
            (job.wildcards.stage, self.model(job.wildcards.model)) for job in jobs if job.rule.name == "ask"
        }
        preflight(self.study, asked, {job.rule.name for job in jobs}, runs_here)

    def keep_failure_report(self) -> None:
        """Snakemake deletes a failed job's outputs, so a failed validation leaves its own aside."""
        for file in (self.paths.stage("validate") / "failed").glob("*"):
            shutil.move(file, self.paths.results / file.name)

    def receipt(self, stage: str) -> Path:
        # A name that cannot exist makes Snakemake plan the stage, without our deleting anything.
        return self.paths.receipt(stage).with_suffix(".stale.json" if stage in self._unclaimed else ".json")

    def upstream(self, stage: str) -> list[Path]:
        return [self.receipt(name) for name in self._stages[stage].upstream]

    def model(self, in_file_name: str) -> str:
        return next(name for name in self.study.models if file_name(name) == in_file_name)

    def runs(self, stage: str) -> list[Path]:
        return [self.paths.results.runs(one.task, one.model) for one in passes(self.study, stage)]

    def asked(self, stage: str) -> list[Path]:
        return [self.paths.results.asked(one.task, one.model) for one in passes(self.study, stage)]

    def in_environments(self, *names: str) -> list[Path]:
        tasks = question_task(self.study.question), router_task(self.study.question)
        return [self.paths.results.environment(task) / name for task in tasks for name in names]

    def _size(self, stage: str) -> int | None:
        """How many clips the stage has, where that is known before anything is read."""
        role = role_of(stage)
        if role == "route" or (role == "study" and isinstance(self.study.labels, Path)):
            return self.study.clips.count if role == "study" else None
        return self.study.clips.wanted

    def _batches(self, stage: str, name: str, count: int) -> list[Path]:
        return [self.paths.part(stage, name.format(f"{batch}-of-{count}")) for batch in range(count)]

    def cpu_parts(self, stage: str, name: str) -> list[Path]:
        size = self._size(stage)
        count = min(_MOST_BATCHES, math.ceil(size / _CLIPS_PER_BATCH)) if size else _UNKNOWN_SIZE_BATCHES
        return self._batches(stage, name, self.study.batches or count)

    def embedding_parts(self, stage: str) -> list[Path]:
        # Another study's router may have a probe. The jobs do nothing if it turns out not to.
        borrowed = stage == "route_scores" and self.study.routing.router
        return self.cpu_parts(stage, "embedding.{}.f32") if borrowed or "probe" in self.study.routers else []

    def reply_parts(self, stage: str) -> list[Path]:
        names = dict.fromkeys(one.model for one in passes(self.study, stage))
        return [
            p
            for n in names
            for p in self._batches(stage, f"{file_name(n)}/{{}}.jsonl", self._ask_jobs(stage, n))
        ]

    def _ask_jobs(self, stage: str, name: str) -> int:
        model = self.study.models[name]
        if isinstance(model, OpenAIModel):
            return min(model.jobs, model.concurrency)
        if not gpus_needed(model):
            return self.study.batches or 1
        # One job per GPU, so that weights load once on each, and none for less work than loading is worth.
        worthwhile = self.study.batches or math.ceil((self._size(stage) or 10**9) / _CLIPS_PER_GPU)
        return max(1, min(self._gpus // gpus_needed(model), worthwhile))

    def ask_resources(self, in_file_name: str) -> Mapping[str, int]:
        model = self.study.models[self.model(in_file_name)]
        if isinstance(model, OpenAIModel):
            return {"threads": 1, "gpu": 0, "mem_mb": 1000}
        gpus = min(gpus_needed(model), max(1, self._gpus))
        if gpus:
            return {"threads": 2, "gpu": gpus, "mem_mb": 32_000 * gpus}
        return {"threads": 8, "gpu": 0, "mem_mb": 8000 if isinstance(model, TransformersModel) else 16_000}
