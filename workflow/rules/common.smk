# Checks the config, and defines the names that every rule uses. Reading this changes nothing on disk.

import functools
from contextlib import suppress
from pathlib import Path

from snakemake.iocontainers import Wildcards

from referee_lab.config import file_name
from referee_lab.errors import UserError, require_posix
from referee_lab.family.evals import question_task, router_task
from referee_lab.models.cost import Meter
from referee_lab.pipeline.guard import unseen_reason
from referee_lab.pipeline.job import reporting
from referee_lab.pipeline.loading import load_study
from referee_lab.pipeline.params import Setting, Workspace, code_hash
from referee_lab.pipeline.records import Records, current_jobs
from referee_lab.pipeline.settings import queries
from referee_lab.pipeline.settings.asking import asking, reply_files
from referee_lab.pipeline.settings.audit import audit_models, audit_terms, measured_checks, possible_referees
from referee_lab.pipeline.settings.audit_footage import audited_footage, checks_footage, measured_footage
from referee_lab.pipeline.settings.embedding import embedding
from referee_lab.pipeline.settings.estimate import planned_calls
from referee_lab.pipeline.settings.family import (
    candidates,
    design,
    learning_features,
    models_used,
    train_design,
)
from referee_lab.pipeline.settings.footage import exported_footage, footage_settings
from referee_lab.pipeline.settings.routing import bills, peoples_answers, router_in_use, router_study
from referee_lab.pipeline.settings.verdicts import verdict_rule
from referee_lab.storage.paths import Paths, learned_files

with reporting():
    require_posix()
    if not config:
        raise UserError("there is no study here. Run `referee-lab init`, or name one with --configfile.")
    study = load_study(config, [Path(file) for file in dict.fromkeys(workflow.configfiles)])

results, audits = study.results, study.audits_folder
work, logs = Paths(results).work, Paths(results).logs
QUESTION, ROUTER = question_task(study.question), router_task(study.question)
REFEREE = file_name(study.referee.model) if study.referee else "referee"
AUDIT = study.audit.name if study.audit else "main"
GPUS = workflow.global_resources.get("gpu").value or 1

LABELLED_CLIPS = work / "footage/study" / ("labelled.jsonl" if study.labeller else "clips.jsonl")
UNLABELLED_CLIPS = [work / "footage/study/unlabelled.csv"] if study.labeller else []
OWN_ROUTER = [] if study.routing.router else [results / "router.json"]
AUDIT_IS_CHECKED = work / "audits" / AUDIT / "checked"

# Under a module's `prefix`, Snakemake moves the paths that rules name, and the library must follow.
for key, folder in {"results": results, "audits": audits}.items():
    if (moved := Path(workflow.modifier.modify_path(str(folder)))) != folder:
        study = study.model_copy(update={key: moved})
paths = Paths(study.results)
workspace = Workspace(paths, study.cache, Meter(paths.spent(study.audit and AUDIT), study.max_cost))
records = Records(paths, study.cache)


wildcard_constraints:
    footage="train|label|route|audit-[^/]+",
    clips="[^/]+",
    role="[a-z_]+",
    model="[^/]+",
    batch=r"\d+-of-\d+",


def checked(function):
    """Make an input or params function stop the run, a dry one too, with a plain message."""

    def checked_function(wildcards):
        with reporting():
            return function(wildcards)

    checked_function.unchecked = function
    return checked_function


def filled(arguments, wildcards):
    return [argument.format(**dict(wildcards.items())) for argument in arguments]


@functools.cache
def picked(pick, *arguments):
    return pick(study, *arguments)


def setting(pick, *arguments):
    """Return a param that holds `pick(study, *arguments)`. The arguments may name wildcards."""
    return checked(lambda wildcards: Setting.of(picked(pick, *filled(arguments, wildcards))))


def fingerprint(pick, *arguments):
    """Return a param that changes with the user's files that `pick` names, and served weights."""
    return checked(lambda wildcards: fingerprint_of(pick, *filled(arguments, wildcards)))


@functools.cache
def fingerprint_of(pick, *arguments):
    named = picked(pick, *arguments) or []
    files = records.hashes.fingerprint(named if isinstance(named, list) else named.files())
    served = [backend.served_weights() for backend in getattr(named, "backends", {}).values()]
    return " ".join([files, *filter(None, served)])


def rule_of(job):
    return getattr(rules, job.partition(".")[0])


def guard(job):
    """Return an input function that adds no file, and forces the job for a reason that Snakemake cannot see."""

    def force_if_stale(wildcards):
        if workflow.is_main_process:
            [name] = filled([job], wildcards)
            outputs = [output.apply_wildcards(wildcards) for output in rule_of(name).output]
            force(name, outputs, unseen_reason(records, name, outputs, workflow.persistence.params))
        return []

    return checked(force_if_stale)


def force(job, outputs, reason):
    if reason and not workflow.dag.forcefiles.issuperset(outputs):
        logger.info(f"{job} must run again: {reason}.")
        workflow.dag.forcefiles.update(outputs)


def params_now(job, wildcards):
    """Return the params that a job would have in this study, or None if it could not run."""
    wildcards = Wildcards(fromdict=wildcards)
    with suppress(UserError):
        params = rule_of(job).params.items() if hasattr(rules, job.partition(".")[0]) else []
        return {
            name: value.unchecked(wildcards) if hasattr(value, "unchecked") else value
            for name, value in params
        }


def current():
    """Return the jobs whose outputs fit the config and the footage now."""
    return current_jobs(records, params_now)
