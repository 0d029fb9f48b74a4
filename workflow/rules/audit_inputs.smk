# The functions that list the files of the audit's and the export's rules.

from referee_lab.pipeline.settings.audit_footage import (
    audited_footage,
    checks_footage,
    exported_audit_footage,
    has_nothing_to_cut,
    measured_footage,
)


def tables_of(names):
    """Name the tables of these sets of clips. A night with nothing new has none."""
    return [] if plan().pick(has_nothing_to_cut) else sorted(set(map(clips_of, names)))


def audited_clips(wildcards):
    return tables_of(plan().pick(checks_footage))


def questioned_clips(wildcards):
    return tables_of(plan().pick(audited_footage).values())


def inspected_episodes(wildcards):
    """Name the lists of the episodes to inspect. With `only_new` there are none, which stands for all."""
    tables = audited_clips(wildcards)
    return [] if study.audit.only_new else [table.with_name("episodes.jsonl") for table in tables]


def audited_readings(wildcards):
    is_asked = study.audit_referee and questioned_clips(wildcards)
    return work / "audits" / AUDIT / "readings.npz" if is_asked else []


def audited_features(wildcards):
    return [table.with_name("components.npy") for table in questioned_clips(wildcards) if study.audit.learn]


def audited_measures(wildcards):
    return [table.with_name("measures.npz") for table in tables_of(plan().pick(measured_footage))]


def needs_of(rule):
    return plan().settings(rule).values["models"].resources(GPUS)


def require_keep_file(folder, log_file):
    """Stop with a plain message if the audit cannot yet say what to keep."""
    from referee_lab import load_audit

    with reporting(Path(log_file)):
        return load_audit(folder).keep


def exported_clips(wildcards):
    """Name the clips that `verdicts` reads: those of `route`, or of an audit of an earlier format."""
    footage = plan().pick(exported_audit_footage) if study.export.audit else "route"
    return [clips_of(footage)] if footage else []
