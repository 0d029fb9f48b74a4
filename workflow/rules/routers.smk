# Reads keyframes, runs/ and gold.csv. Writes routers.csv and router.json.


rule embed:
    """Embed one batch of clips for the probe."""
    input:
        upstream=lambda wildcards: plan.upstream(wildcards.stage),
    output:
        temp(paths.part("{stage}", "embedding.{batch}-of-{batches}.f32")),
    log:
        paths.log("{stage}.embed.{batch}-of-{batches}"),
    benchmark:
        paths.benchmark("{stage}.embed.{batch}-of-{batches}")
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=3000,
    script:
        "../scripts/embed.py"


rule routers:
    """Compare the routers out of fold, choose one and certify its threshold."""
    input:
        upstream=plan.upstream("routers"),
        parts=plan.embedding_parts("routers"),
    output:
        results / "routers.csv",
        results / "router.json",
        receipt=plan.receipt("routers"),
    log:
        paths.log("routers"),
    benchmark:
        paths.benchmark("routers")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/routers.py"
