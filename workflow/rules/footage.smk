# Reads the source and any label file. Writes clips and their keyframes to the working folder.


rule fetch:
    """List the episodes, and download the shards that are wanted whole."""
    input:
        upstream=plan.upstream("fetch"),
    output:
        receipt=plan.receipt("fetch"),
    log:
        paths.log("fetch"),
    benchmark:
        paths.benchmark("fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/fetch.py"


rule clips:
    """Cut one batch of clips into the cache."""
    input:
        upstream=lambda wildcards: plan.upstream(wildcards.stage),
    output:
        temp(paths.part("{stage}", "cut.{batch}-of-{batches}.json")),
    log:
        paths.log("{stage}.cut.{batch}-of-{batches}"),
    benchmark:
        paths.benchmark("{stage}.cut.{batch}-of-{batches}")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/clips.py"


rule keyframes:
    """Draw the seeded sample from the cut clips."""
    input:
        upstream=plan.upstream("keyframes"),
        parts=plan.cpu_parts("keyframes", "cut.{}.json"),
    output:
        receipt=plan.receipt("keyframes"),
    log:
        paths.log("keyframes"),
    benchmark:
        paths.benchmark("keyframes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/keyframes.py"


use rule fetch as label_fetch with:
    input:
        upstream=plan.upstream("label_fetch"),
    output:
        receipt=plan.receipt("label_fetch"),
    log:
        paths.log("label_fetch"),
    benchmark:
        paths.benchmark("label_fetch")


use rule keyframes as label_keyframes with:
    input:
        upstream=plan.upstream("label_keyframes"),
        parts=plan.cpu_parts("label_keyframes", "cut.{}.json"),
    output:
        receipt=plan.receipt("label_keyframes"),
    log:
        paths.log("label_keyframes"),
    benchmark:
        paths.benchmark("label_keyframes")


rule label:
    """A page on which to label a random sample of uncropped clips."""
    input:
        upstream=plan.upstream("label"),
    output:
        results / "label.html",
        receipt=plan.receipt("label"),
    log:
        paths.log("label"),
    benchmark:
        paths.benchmark("label")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/label.py"
