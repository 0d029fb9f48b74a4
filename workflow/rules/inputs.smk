# The functions that list a rule's files, where the config decides how many there are.

from referee_lab.pipeline.batches import batch_names, cpu_batches, is_small_pool
from referee_lab.pipeline.sealing import seal_holds
from referee_lab.provenance.ownership import Ownership


def clips_of(footage):
    return work / "footage" / footage / "clips.jsonl"


def audited_clips(wildcards):
    return sorted({clips_of(footage) for footage in picked(checks_footage)})


def questioned_clips(wildcards):
    return sorted({clips_of(footage) for footage in picked(audited_footage).values()})


def audited_features(wildcards):
    return [table.with_name("components.npy") for table in questioned_clips(wildcards) if study.audit.learn]


def audited_measures(wildcards):
    return sorted({clips_of(footage).with_name("measures.npz") for footage in picked(measured_footage)})


def require_keep_file(folder, log_file):
    """Stop with a plain message if the audit cannot yet say what to keep."""
    from referee_lab import load_audit

    with reporting(Path(log_file)):
        return load_audit(folder).keep


@functools.cache
def takes_one_job(footage):
    return not study.batches and is_small_pool(picked(footage_settings, footage))


def batches_of(footage):
    if takes_one_job(footage):
        return batch_names(1)
    return batch_names(cpu_batches(picked(footage_settings, footage).expected_clips, study.batches))


def cut_batches(footage):
    """Return the input function for the batches that cut these clips. `keyframes` cuts what they leave."""

    def parts(wildcards):
        [name] = filled([footage], wildcards)
        return [work / "parts/cut" / name / batch for batch in batches_of(name) if not takes_one_job(name)]

    return checked(parts)


def embed_batches(footage):
    """Return the input function for the batches that embed these clips, if anything needs that."""

    def parts(wildcards):
        [name] = filled([footage], wildcards)
        return [work / "parts/embed" / name / batch for batch in batches_of(name) if picked(embedding, name)]

    return checked(parts)


def ask_batches(role):
    """Return the input function for the batches that ask this rule's models."""

    def parts(wildcards):
        asked = picked(asking, role)
        return [
            work / "parts/ask" / role / model / batch
            for model, backend in asked.backends.items()
            for batch in batch_names(backend.jobs(asked.expected_clips, GPUS, study.batches))
        ]

    return checked(parts)


def asked_about(wildcards):
    inputs = ASKED_ABOUT[wildcards.role]
    return {name: files(wildcards) if callable(files) else files for name, files in inputs.items()}


def ask_needs(wildcards):
    return picked(asking, wildcards.role).backends[wildcards.model].resources(GPUS)


def replies_of(*roles):
    """Return the files under runs/ and asked/ that these rules write: two for each model and task."""
    names = [name for role in roles for name in reply_files(study, role)]
    if (
        "referee" in roles and not names
    ):  # So that asking for gold reaches the rule, which says what is wrong.
        names = [f"runs/{QUESTION}/{REFEREE}.jsonl"]
    return [results / name for name in names]


def leftovers(*roles):
    """Return an output of each rule that the config no longer needs. Running it clears its old files."""
    return [
        work / "asked" / role for role in roles if not replies_of(role) and Ownership(paths).has_written(role)
    ]


def seal_guard(wildcards):
    """Guard the seal, which any run renews, and which so may cover no whole study."""
    if workflow.is_main_process and (study.results / "SHA256SUMS").exists():
        if not (study.results / "report.html").exists():
            force("seal", rules.seal.output, "the study that it covers is not finished")
        elif "report" in (now := current()) and not seal_holds(study, records, now):
            force("seal", rules.seal.output, "the results or the config have changed")
    return []


def other_targets(wildcards):
    """Return the results that the run makes besides the study's, so that the seal waits for them."""
    if not workflow.is_main_process:
        return []
    forced = workflow.dag_settings.forcerun
    asked = {*workflow.dag_settings.targets, *forced}
    if "export" in asked:
        asked.add("verdicts")
    # Dropping an input that the last seal had would rerun it for nothing. It stays while it costs no job.
    earlier = workflow.persistence.input(rules.seal.output.sums) or []
    is_quiet = not (
        forced or workflow.dag_settings.forceall or any(job.retry for job in records.all().values())
    )
    wanted = []
    for name in ("label", "route_referee", "route_escalate", "route", "verdicts", "referees"):
        target = rule_of(name)
        if asked & {target.rule.name, *target.output} or (
            target.output[0] in earlier and is_quiet and name in current()
        ):
            wanted += map(str, target.output)
    return [local(path) for path in wanted]
