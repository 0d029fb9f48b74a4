# Reads router.json and footage with no labels. Writes decisions.csv, route.json and review.html.


use rule fetch as route_fetch with:
    input:
        upstream=plan.upstream("route_fetch"),
    output:
        receipt=plan.receipt("route_fetch"),
    log:
        paths.log("route_fetch"),
    benchmark:
        paths.benchmark("route_fetch")


use rule keyframes as route_keyframes with:
    input:
        upstream=plan.upstream("route_keyframes"),
        parts=plan.cpu_parts("route_keyframes", "cut.{}.json"),
    output:
        receipt=plan.receipt("route_keyframes"),
    log:
        paths.log("route_keyframes"),
    benchmark:
        paths.benchmark("route_keyframes")


use rule referee as route_referee with:
    input:
        upstream=plan.upstream("route_referee"),
        parts=plan.reply_parts("route_referee"),
    output:
        runs=plan.runs("route_referee"),
        asked=plan.asked("route_referee"),
        receipt=plan.receipt("route_referee"),
    log:
        paths.log("route_referee"),
    benchmark:
        paths.benchmark("route_referee")


rule route_scores:
    """Score every clip with the router."""
    input:
        upstream=plan.upstream("route_scores"),
        parts=plan.embedding_parts("route_scores"),
    output:
        receipt=plan.receipt("route_scores"),
    log:
        paths.log("route_scores"),
    benchmark:
        paths.benchmark("route_scores")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/route_scores.py"


use rule referee as route_escalate with:
    input:
        upstream=plan.upstream("route_escalate"),
        parts=plan.reply_parts("route_escalate"),
    output:
        runs=plan.runs("route_escalate"),
        asked=plan.asked("route_escalate"),
        receipt=plan.receipt("route_escalate"),
    log:
        paths.log("route_escalate"),
    benchmark:
        paths.benchmark("route_escalate")


rule route:
    """Accept or escalate each clip."""
    input:
        upstream=plan.upstream("route"),
    output:
        results / "decisions.csv",
        results / "route.json",
        results / "review.html",
        receipt=plan.receipt("route"),
    log:
        paths.log("route"),
    benchmark:
        paths.benchmark("route")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/route.py"
