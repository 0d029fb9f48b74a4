"""The plan's jobs in this process. It spares a test Snakemake's start and a Python for each job."""

import contextlib
import io
import logging

from referee_lab.errors import UserError
from referee_lab.pipeline.job import run_batch, run_stage
from referee_lab.pipeline.loading import load_study
from referee_lab.pipeline.plan import Plan


def stages_to_run(plan, targets):
    """What Snakemake makes of the plan: the stages whose receipt is missing, and all that follow them."""
    wanted = {
        name for target in targets for name in (plan.study.default_targets if target == "all" else [target])
    }
    for name in reversed(plan.tasks):
        wanted |= set(plan.upstream(name)) if name in wanted else set()
    chosen = []
    for name in (name for name in plan.tasks if name in wanted):
        reminded = name in targets and plan.seal_reminder(name)
        if reminded or not plan.receipt(name).exists() or set(plan.upstream(name)) & {*chosen}:
            chosen.append(name)
    return sorted(chosen, key=lambda name: name in ("seal", "archive"))


@contextlib.contextmanager
def messages():
    log, handler = logging.getLogger("referee_lab"), logging.StreamHandler(text := io.StringIO())
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield text
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def build(folder, config, targets):
    """The stages that ran, what they said, and the error that stopped them, if any."""
    ran, plan = [], None
    with contextlib.chdir(folder), messages() as text:
        try:
            plan = Plan.make(load_study(config))
            if stages := stages_to_run(plan, targets):
                plan.start(stages)
                plan.paths.logs.mkdir(parents=True, exist_ok=True)
                for stage in stages:
                    ran.append(stage)
                    for part in plan.batches(stage):
                        run_batch(plan, stage, part)
                    run_stage(plan, stage)
                plan.finish()
        except UserError as error:
            if ran:
                plan.keep_failure_report()
            return ran, text.getvalue(), str(error)
        finally:
            if plan:
                plan.release()
    return ran, text.getvalue(), None
