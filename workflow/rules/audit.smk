# Reads the footage and the judge's answers. Writes audits/NAME/, and the list in audits/keep.json.
# What a person or a paid model said there is no rule's output, so no rerun can delete it.

AUDIT_IS_CHECKED = work / "audits" / AUDIT / "checked"
INSPECTION = work / "audits" / AUDIT / "inspection.json"
AUDIT_TABLES = ("report.html", "audit.json", "decisions.csv", "episodes.csv", "groups.csv")


ASKED_ABOUT["audit_referee"] = {"clips": with_plain_errors(questioned_clips), "after": AUDIT_IS_CHECKED}


rule inspect:
    """Check each episode's rows and files, and note its content."""
    input:
        episodes=with_plain_errors(inspected_episodes),
        settings=settings_file("inspect"),
    output:
        inspection=update(INSPECTION),
    log:
        logs / "inspect.log",
    benchmark:
        logs / "benchmarks/inspect.tsv"
    params:
        settings=settings("inspect"),
    script:
        "../scripts/inspect_episodes.py"


rule audit_input:
    """Check the judge's file, the groups, the budget and earlier audits, before anything is spent."""
    input:
        clips=with_plain_errors(audited_clips),
        inspection=INSPECTION,
        settings=settings_file("audit_input"),
    output:
        checked=touch(work / "audits" / AUDIT / "checked"),
    log:
        logs / "audit_input.log",
    benchmark:
        logs / "benchmarks/audit_input.tsv"
    params:
        settings=settings("audit_input"),
    script:
        "../scripts/audit_input.py"


rule audit_referee:
    """Collect the referee's answer to each check about each clip."""
    input:
        batches=ask_batches("audit_referee"),
        clips=with_plain_errors(questioned_clips),
        settings=settings_file("audit_referee"),
    output:
        readings=update(work / "audits" / AUDIT / "readings.npz"),
    log:
        logs / "audit_referee.log",
    benchmark:
        logs / "benchmarks/audit_referee.tsv"
    params:
        settings=settings("audit_referee"),
    script:
        "../scripts/audit_referee.py"


rule audit_features:
    """Reduce each clip's image features to the components from which a referee is learned."""
    input:
        clips=work / "footage/{footage}/clips.jsonl",
        batches=embed_batches("{footage}"),
        settings=settings_file("audit_features", "{footage}"),
    output:
        components=update(work / "footage/{footage}/components.npy"),
        basis=update(work / "footage/{footage}/components.basis.npz"),
    log:
        logs / "audit_features.{footage}.log",
    benchmark:
        logs / "benchmarks/audit_features.{footage}.tsv"
    params:
        settings=settings("audit_features", "{footage}"),
    script:
        "../scripts/audit_features.py"


rule audit_measure:
    """Give each of one camera's clips its value for every measured check."""
    input:
        clips=work / "footage/{footage}/clips.jsonl",
        inspection=INSPECTION,
        settings=settings_file("audit_measure", "{footage}"),
    output:
        measures=update(work / "footage/{footage}/measures.npz"),
    log:
        logs / "audit_measure.{footage}.log",
    benchmark:
        logs / "benchmarks/audit_measure.{footage}.tsv"
    params:
        settings=settings("audit_measure", "{footage}"),
    script:
        "../scripts/audit_measure.py"


rule audit:
    """Have the judge answer the draw, and certify what its answers support."""
    input:
        clips=with_plain_errors(audited_clips),
        footage=with_plain_errors(
            lambda wildcards: [table.with_name("footage.json") for table in audited_clips(wildcards)]
        ),
        readings=with_plain_errors(audited_readings),
        features=with_plain_errors(audited_features),
        measures=with_plain_errors(audited_measures),
        inspection=INSPECTION,
        settings=settings_file("audit"),
    output:
        input=update(work / "audits" / AUDIT / "input.json"),
    log:
        logs / "audit.log",
    benchmark:
        logs / "benchmarks/audit.tsv"
    threads: lambda wildcards: needs_of("audit").threads
    resources:
        gpu=lambda wildcards: needs_of("audit").gpu,
        mem_mb=lambda wildcards: needs_of("audit").mem_mb,
    params:
        settings=settings("audit"),
    script:
        "../scripts/audit.py"


rule audit_tables:
    """Name the tables that `audit` derives, so that they can be targets, and inputs of other rules."""
    input:
        work / "audits" / AUDIT / "input.json",
    output:
        [report(update(audits / AUDIT / name), category="Audit") for name in AUDIT_TABLES],
    localrule: True


rule audit_keep:
    """Name what to train on, which an audit has once it no longer waits."""
    input:
        work / "audits" / AUDIT / "input.json",
    output:
        update(audits / AUDIT / "keep.json"),
        update(audits / AUDIT / "stretches.csv"),
    log:
        logs / "audit_keep.log",
    localrule: True
    run:
        require_keep_file(audits / AUDIT, log[0])


rule referees:
    """Ask every model about the audit's judged sample, and say which would be the cheapest referee."""
    input:
        audit=work / "audits" / AUDIT / "input.json",
        settings=settings_file("referees"),
    output:
        referees=report(update(results / "referees.csv"), category="Audit"),
    log:
        logs / "referees.log",
    benchmark:
        logs / "benchmarks/referees.tsv"
    threads: lambda wildcards: needs_of("referees").threads
    resources:
        gpu=lambda wildcards: needs_of("referees").gpu,
        mem_mb=lambda wildcards: needs_of("referees").mem_mb,
    params:
        settings=settings("referees"),
    script:
        "../scripts/referees.py"
