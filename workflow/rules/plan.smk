# Checks the config and finds the stages that are due. Reading this changes nothing on disk.
# A stage's inputs and outputs are declared once, in src/referee_lab/pipeline/stages/.

from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from referee_lab.errors import UserError
from referee_lab.pipeline.loading import load_study
from referee_lab.pipeline.plan import Plan
from referee_lab.pipeline.script import reporting

# Snakemake runs in this environment. It could not build it itself, since `-e .` needs the checkout.
ENVIRONMENT = "../../environment.yml"

with reporting():
    if not config:
        raise UserError("there is no study here. Run `referee-lab init`, or name one with --configfile.")
    if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
        raise UserError("create and activate environment.yml yourself, and leave out --sdm conda.")
    study = load_study(config, [Path(file) for file in dict.fromkeys(workflow.configfiles)])
    if workflow.is_main_process:
        plan = Plan.make(study, workflow.global_resources.get("gpu").value or 1)
    else:
        plan = Plan.of_running(study)
paths = plan.paths


# `update` keeps an earlier result in place until its job has succeeded.
outputs = {
    stage: [plan.receipt(stage), *map(update, plan.results(stage)), *map(touch, plan.seal_reminder(stage))]
    for stage in plan.tasks
}


def other_targets(wildcards):
    """A job on a cluster plans again, and knows nothing of the run's targets."""
    asked = [*workflow.dag_settings.targets, *workflow.dag_settings.forcerun]
    return plan.before_the_seal(asked) if workflow.is_main_process else []


wildcard_constraints:
    stage="[a-z_]+",
    batch="[^/]+",


onstart:
    with reporting():
        plan.start([job.rule.name for job in workflow.dag.needrun_jobs()], runs_here=workflow.local_exec)


onsuccess:
    with reporting():
        plan.finish()


onerror:
    with reporting():
        plan.keep_failure_report()
