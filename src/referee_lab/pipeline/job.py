"""Running one job of the plan: a stage, or one of its batches."""

import shutil
from pathlib import Path

from referee_lab import events
from referee_lab.errors import UserError
from referee_lab.models.cost import Meter
from referee_lab.pipeline.plan import Plan
from referee_lab.pipeline.receipts import Receipt, from_work, receipts_of, settings_key
from referee_lab.pipeline.stage import Job
from referee_lab.pipeline.stamps import listing, stamp_inputs, stamp_output
from referee_lab.provenance.ownership import Ownership


def _job(plan: Plan, stage: str) -> Job:
    upstream = [before.stage.name for before in plan.tasks[stage].after]
    # Each day's audit has its own limit, although they share a working folder.
    meter = Meter(plan.paths.spent(plan.study.audit.name if plan.study.audit else None), plan.study.max_cost)
    return Job(plan.paths, stage, upstream, plan.batches(stage), meter)


def run_batch(plan: Plan, stage: str, output: Path) -> None:
    task = plan.tasks[stage]
    [batch] = [batch for path, batch in plan.batches(stage).items() if path.name == output.name]
    assert task.stage.batches
    with events.working_on(stage):
        task.stage.batches.run(_job(plan, stage), task.settings, batch, output)


def run_stage(plan: Plan, stage: str) -> None:
    with events.working_on(stage):
        _run_and_publish(plan, stage)
        events.emit("done")


def _run_and_publish(plan: Plan, stage: str) -> None:
    task, job, paths = plan.tasks[stage], _job(plan, stage), plan.paths
    for earlier in receipts_of(paths, stage):
        earlier.unlink()
    for folder in (job.folder, job.out.root):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    # Before the job reads them, so that an edit made meanwhile is noticed next time.
    watched, upstream = stamp_inputs(task.stage.watches(task.settings)), _products(plan, stage)
    if task.needed:
        task.stage.run(job, task.settings)
    else:
        events.summary("the config gives it nothing to do")
    published = Ownership(paths).publish(stage, job.out.root)
    many = tuple(name for name in task.writes if name.endswith("/"))
    files = {job.results / name: known for name, known in published.items() if not name.startswith(many)}
    working = [*sorted(job.folder.iterdir()), *job.elsewhere]
    others = list(filter(Path.is_file, working))
    folders = [*(job.results / name for name in many), *filter(Path.is_dir, working)]
    Receipt(
        settings_key(task.settings),
        job.retry,
        upstream,
        watched,
        {from_work(paths, file): stamp_output(file, files.get(file)) for file in [*files, *others]},
        {from_work(paths, folder): listing(folder) for folder in folders},
    ).write(plan.receipt(stage))


def _products(plan: Plan, stage: str) -> dict[str, str]:
    products = {}
    for before, only in plan.tasks[stage].after:
        if (receipt := Receipt.read(plan.receipt(before.name))) is None:
            raise UserError(
                f"{stage} comes after {before.name}, which has not run. Run `{before.name}` first."
            )
        products[before.name] = receipt.product(only)
    return products
