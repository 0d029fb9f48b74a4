# Reads keyframes. Writes runs/ and asked/.


rule truth:
    """Label the clips with a stronger model's answers."""
    input:
        plan.inputs("truth"),
    output:
        outputs["truth"],
    log:
        paths.log("truth"),
    benchmark:
        paths.benchmark("truth")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule referee:
    """Collect the referee's repeats."""
    input:
        plan.inputs("referee"),
    output:
        outputs["referee"],
    log:
        paths.log("referee"),
    benchmark:
        paths.benchmark("referee")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule candidates:
    """Collect each candidate's prediction of easy or hard."""
    input:
        plan.inputs("candidates"),
    output:
        outputs["candidates"],
    log:
        paths.log("candidates"),
    benchmark:
        paths.benchmark("candidates")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule escalate:
    """Collect the stronger model's answers, for the cascade's curve."""
    input:
        plan.inputs("escalate"),
    output:
        outputs["escalate"],
    log:
        paths.log("escalate"),
    benchmark:
        paths.benchmark("escalate")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
