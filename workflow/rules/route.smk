# Reads router.json and footage with no labels. Writes decisions.csv, route.json and review.html.


rule route_fetch:
    """List the episodes to route."""
    input:
        plan.inputs("route_fetch"),
    output:
        outputs["route_fetch"],
    log:
        paths.log("route_fetch"),
    benchmark:
        paths.benchmark("route_fetch")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule route_keyframes:
    """Cut them into back-to-back clips."""
    input:
        plan.inputs("route_keyframes"),
    output:
        outputs["route_keyframes"],
    log:
        paths.log("route_keyframes"),
    benchmark:
        paths.benchmark("route_keyframes")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule route_referee:
    """Collect the referee's answer about each clip."""
    input:
        plan.inputs("route_referee"),
    output:
        outputs["route_referee"],
    log:
        paths.log("route_referee"),
    benchmark:
        paths.benchmark("route_referee")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule route_scores:
    """Score every clip with the router."""
    input:
        plan.inputs("route_scores"),
    output:
        outputs["route_scores"],
    log:
        paths.log("route_scores"),
    benchmark:
        paths.benchmark("route_scores")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule route_escalate:
    """Collect the stronger model's answers about the escalated clips."""
    input:
        plan.inputs("route_escalate"),
    output:
        outputs["route_escalate"],
    log:
        paths.log("route_escalate"),
    benchmark:
        paths.benchmark("route_escalate")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule route:
    """Accept or escalate each clip."""
    input:
        plan.inputs("route"),
    output:
        outputs["route"],
    log:
        paths.log("route"),
    benchmark:
        paths.benchmark("route")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
