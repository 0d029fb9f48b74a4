# Reads the source and any label file. Writes clips and their keyframes to the working folder.


rule fetch:
    """List the episodes, and download the shards that are wanted whole."""
    input:
        plan.inputs("fetch"),
    output:
        outputs["fetch"],
    log:
        paths.log("fetch"),
    benchmark:
        paths.benchmark("fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule keyframes:
    """Draw the seeded sample from the cut clips."""
    input:
        plan.inputs("keyframes"),
    output:
        outputs["keyframes"],
    log:
        paths.log("keyframes"),
    benchmark:
        paths.benchmark("keyframes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
