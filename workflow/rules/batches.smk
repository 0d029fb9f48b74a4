# The jobs that share the heavy part of a stage. Forcing a stage runs them again, and so retries failed calls.


rule clips:
    """Cut one batch of clips into the cache."""
    input:
        lambda wildcards: plan.receipts_before(wildcards.stage),
    output:
        temp(plan.part("{stage}", "{batch}.clips")),
    log:
        paths.log("{stage}.{batch}"),
    benchmark:
        paths.benchmark("{stage}.{batch}")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/batch.py"


rule ask:
    """Ask one model about one batch of clips. A server starts on the first cache miss."""
    input:
        lambda wildcards: plan.receipts_before(wildcards.stage),
    output:
        temp(plan.part("{stage}", "{batch}.ask")),
    log:
        paths.log("{stage}.{batch}"),
    benchmark:
        paths.benchmark("{stage}.{batch}")
    conda:
        ENVIRONMENT
    threads: lambda wildcards: plan.needs(wildcards.stage, wildcards.batch).threads
    resources:
        gpu=lambda wildcards: plan.needs(wildcards.stage, wildcards.batch).gpu,
        mem_mb=lambda wildcards: plan.needs(wildcards.stage, wildcards.batch).mem_mb,
    script:
        "../scripts/batch.py"


rule embed:
    """Embed one batch of clips."""
    input:
        lambda wildcards: plan.receipts_before(wildcards.stage),
    output:
        temp(plan.part("{stage}", "{batch}.embed")),
    log:
        paths.log("{stage}.{batch}"),
    benchmark:
        paths.benchmark("{stage}.{batch}")
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=3000,
    script:
        "../scripts/batch.py"
