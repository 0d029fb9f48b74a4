# Reads the footage and the judge's answers. Writes audits/NAME/.
# What a person or a paid model said there is no rule's output, so no rerun can delete it.

AUDIT_TABLES = ("report.html", "audit.json", "decisions.csv", "episodes.csv", "groups.csv")


rule audit_input:
    """Check the judge's file, the groups, the budget and earlier audits, before anything is spent."""
    input:
        guard("audit_input"),
        clips=checked(audited_clips),
    output:
        checked=touch(work / "audits" / AUDIT / "checked"),
    log:
        logs / "audit_input.log",
    benchmark:
        logs / "benchmarks/audit_input.tsv"
    params:
        # Snakemake does not compare this object, so the rule reruns only with those that spend.
        terms=checked(lambda wildcards: picked(audit_terms)),
        referee=setting(asking, "audit_referee"),
        encoder=setting(lambda study: audit_terms(study).encoder),
        code=code_hash("audit"),
        workspace=workspace,
    script:
        "../scripts/audit_input.py"


rule audit_referee:
    """Collect the referee's answer to each check about each clip."""
    input:
        guard("audit_referee"),
        batches=ask_batches("audit_referee"),
        clips=checked(questioned_clips),
    output:
        readings=update(work / "audits" / AUDIT / "readings.npz"),
    log:
        logs / "audit_referee.log",
    benchmark:
        logs / "benchmarks/audit_referee.tsv"
    params:
        asking=setting(asking, "audit_referee"),
        weights=fingerprint(asking, "audit_referee"),
        code=code_hash("audit"),
        workspace=workspace,
    script:
        "../scripts/audit_referee.py"


rule audit_features:
    """Reduce each clip's image features to the components from which a referee is learned."""
    input:
        guard("audit_features.{footage}"),
        clips=work / "footage/{footage}/clips.jsonl",
        batches=embed_batches("{footage}"),
    output:
        components=update(work / "footage/{footage}/components.npy"),
        basis=update(work / "footage/{footage}/components.basis.npz"),
    log:
        logs / "audit_features.{footage}.log",
    benchmark:
        logs / "benchmarks/audit_features.{footage}.tsv"
    params:
        embedding=setting(embedding, "{footage}"),
        encoder=fingerprint(embedding, "{footage}"),
        code=code_hash("audit"),
        workspace=workspace,
    script:
        "../scripts/audit_features.py"


rule audit_measure:
    """Measure how dark, frozen, blurred or idle each of one camera's clips is."""
    input:
        guard("audit_measure.{footage}"),
        clips=work / "footage/{footage}/clips.jsonl",
    output:
        measures=update(work / "footage/{footage}/measures.npz"),
    log:
        logs / "audit_measure.{footage}.log",
    benchmark:
        logs / "benchmarks/audit_measure.{footage}.tsv"
    params:
        checks=setting(measured_checks, "{footage}"),
        dataset=setting(lambda study: study.dataset),
        content=fingerprint(footage_settings, "{footage}"),
        code=code_hash("audit"),
        workspace=workspace,
    script:
        "../scripts/audit_measure.py"


rule audit:
    """Have the judge answer the draw, and certify what its answers support."""
    input:
        guard("audit"),
        clips=checked(audited_clips),
        footage=checked(
            lambda wildcards: [table.with_name("footage.json") for table in audited_clips(wildcards)]
        ),
        readings=work / "audits" / AUDIT / "readings.npz" if study.audit_referee else [],
        features=checked(audited_features),
        measures=checked(audited_measures),
    output:
        input=update(work / "audits" / AUDIT / "input.json"),
    log:
        logs / "audit.log",
    benchmark:
        logs / "benchmarks/audit.tsv"
    threads: lambda wildcards: picked(audit_models).resources(GPUS).threads
    resources:
        gpu=lambda wildcards: picked(audit_models).resources(GPUS).gpu,
        mem_mb=lambda wildcards: picked(audit_models).resources(GPUS).mem_mb,
    params:
        terms=setting(audit_terms),
        files=fingerprint(audit_terms),
        models=setting(audit_models),
        weights=fingerprint(audit_models),
        code=code_hash("report"),
        workspace=workspace,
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
        guard("referees"),
        audit=work / "audits" / AUDIT / "input.json",
    output:
        referees=report(update(results / "referees.csv"), category="Audit"),
    log:
        logs / "referees.log",
    benchmark:
        logs / "benchmarks/referees.tsv"
    threads: lambda wildcards: picked(possible_referees).resources(GPUS).threads
    resources:
        gpu=lambda wildcards: picked(possible_referees).resources(GPUS).gpu,
        mem_mb=lambda wildcards: picked(possible_referees).resources(GPUS).mem_mb,
    params:
        terms=setting(audit_terms),
        files=fingerprint(audit_terms),
        models=setting(possible_referees),
        weights=fingerprint(possible_referees),
        answers=fingerprint(lambda study: [study.audits_folder / AUDIT / "judged.jsonl"]),
        code=code_hash("audit"),
        workspace=workspace,
    script:
        "../scripts/referees.py"
