# Checks the config, and defines the names that every rule uses.

import functools
from pathlib import Path

from referee_lab.errors import UserError, require_posix
from referee_lab.pipeline.job import reporting
from referee_lab.pipeline.loading import load_study
from referee_lab.pipeline.plan import Plan
from referee_lab.storage.paths import Paths

with reporting():
    require_posix()
    if not config:
        raise UserError("there is no study here. Run `referee-lab init`, or name one with --configfile.")
    study = load_study(config, [Path(file) for file in dict.fromkeys(workflow.configfiles)])

results, audits = study.results, study.audits_folder
work, logs = Paths(results).work, Paths(results).logs
AUDIT = study.audit.name if study.audit else "main"
GPUS = workflow.global_resources.get("gpu").value or 1


wildcard_constraints:
    footage="route|(label|audit)-[^/]+",
    clips="[^/]+",
    role="[a-z_]+",
    model="[^/]+",
    batch=r"\d+-of-\d+",


@functools.cache
def plan():
    """Return the run's settings. Under a module's `prefix`, Snakemake has moved the rules' paths."""
    gold, audit_report = Path(rules.gold.output.gold), Path(rules.audit_tables.output[0])
    return Plan(study.model_copy(update={"results": gold.parent, "audits": audit_report.parents[1]}))


def with_plain_errors(function):
    """Make an input or params function stop the run, a dry one too, with a message and no traceback."""

    def reported(wildcards):
        with reporting():
            return function(wildcards)

    return reported


def with_wildcards(patterns, wildcards):
    return [pattern.format(**wildcards) for pattern in patterns]


def settings(*job):
    """Return the param that holds a job's settings. A job is a rule's name, and any wildcards."""
    return with_plain_errors(lambda wildcards: plan().settings(*with_wildcards(job, wildcards)))


def settings_file(*job):
    """Return the input that changes with a job's settings, with the files that they name and with its code."""

    def path(wildcards):
        return work / plan().settings_file(*with_wildcards(job, wildcards)).relative_to(plan().paths.work)

    return with_plain_errors(path)
