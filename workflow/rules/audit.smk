# Reads the source and the judge's answers. Writes audits/NAME/, of which nothing is a rule's output:
# no rerun can delete what a person or a paid model said.


rule audit_fetch:
    """List the episodes to audit."""
    input:
        plan.inputs("audit_fetch"),
    output:
        outputs["audit_fetch"],
    log:
        paths.log("audit_fetch"),
    benchmark:
        paths.benchmark("audit_fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_keyframes:
    """Cut them into back-to-back clips."""
    input:
        plan.inputs("audit_keyframes"),
    output:
        outputs["audit_keyframes"],
    log:
        paths.log("audit_keyframes"),
    benchmark:
        paths.benchmark("audit_keyframes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_episode_fetch:
    """List the episodes, for checks about whole episodes."""
    input:
        plan.inputs("audit_episode_fetch"),
    output:
        outputs["audit_episode_fetch"],
    log:
        paths.log("audit_episode_fetch"),
    benchmark:
        paths.benchmark("audit_episode_fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_episodes:
    """Cut one clip that spans each episode."""
    input:
        plan.inputs("audit_episodes"),
    output:
        outputs["audit_episodes"],
    log:
        paths.log("audit_episodes"),
    benchmark:
        paths.benchmark("audit_episodes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_input:
    """Check the judge's file, the groups, the budget and earlier audits, before anything is spent."""
    input:
        plan.inputs("audit_input"),
    output:
        outputs["audit_input"],
    log:
        paths.log("audit_input"),
    benchmark:
        paths.benchmark("audit_input")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_referee:
    """Collect the referee's answer to each check about each clip."""
    input:
        plan.inputs("audit_referee"),
    output:
        outputs["audit_referee"],
    log:
        paths.log("audit_referee"),
    benchmark:
        paths.benchmark("audit_referee")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit_features:
    """Collect the image features from which a referee is learned."""
    input:
        plan.inputs("audit_features"),
    output:
        outputs["audit_features"],
    log:
        paths.log("audit_features"),
    benchmark:
        paths.benchmark("audit_features")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule audit:
    """Have the judge answer the draw, and certify what its answers support."""
    input:
        plan.inputs("audit"),
    output:
        outputs["audit"],
    log:
        paths.log("audit"),
    benchmark:
        paths.benchmark("audit")
    conda:
        ENVIRONMENT
    threads: plan.needs("audit").threads
    resources:
        gpu=plan.needs("audit").gpu,
        mem_mb=plan.needs("audit").mem_mb,
    script:
        "../scripts/stage.py"
