# Checks the config, and withdraws the receipt of every stage that is out of date.

from pathlib import Path

from referee_lab.errors import UserError, exit_on_user_error
from referee_lab.pipeline.loading import load_study
from referee_lab.pipeline.plan import Plan

# Only --software-deployment-method conda uses it. Otherwise every rule runs in Snakemake's own environment.
ENVIRONMENT = "../../environment.yml"

with exit_on_user_error():
    if not config:
        raise UserError("there is no study here. Run `referee-lab init`, or name one with --configfile.")
    gpus = workflow.global_resources.get("gpu")
    plan = Plan(
        load_study(config, [Path(file) for file in dict.fromkeys(workflow.configfiles)]), gpus.value or 1
    )
    if workflow.is_main_process:
        plan.review(workflow.output_settings.dryrun)
paths, results = plan.paths, plan.paths.results


wildcard_constraints:
    stage="[a-z_]+",
    model="[^/]+",
    batch=r"\d+",
    batches=r"\d+",


onstart:
    with exit_on_user_error():
        plan.start(workflow.dag.needrun_jobs(), runs_here=workflow.local_exec)


onerror:
    plan.keep_failure_report()
