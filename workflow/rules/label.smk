# Reads the source. Writes label.html.


rule label_fetch:
    """List the episodes."""
    input:
        plan.inputs("label_fetch"),
    output:
        outputs["label_fetch"],
    log:
        paths.log("label_fetch"),
    benchmark:
        paths.benchmark("label_fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule label_keyframes:
    """Draw a random sample of uncropped clips."""
    input:
        plan.inputs("label_keyframes"),
    output:
        outputs["label_keyframes"],
    log:
        paths.log("label_keyframes"),
    benchmark:
        paths.benchmark("label_keyframes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule label:
    """A page on which to label that sample."""
    input:
        plan.inputs("label"),
    output:
        outputs["label"],
    log:
        paths.log("label"),
    benchmark:
        paths.benchmark("label")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
