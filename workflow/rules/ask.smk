# Reads keyframes. Writes runs/ and asked/.
# The batches' outputs are temporary, so forcing a stage runs them again, which retries its failed calls.


rule ask:
    """Ask one model about one batch of clips. A server starts on the first cache miss."""
    input:
        upstream=lambda wildcards: plan.upstream(wildcards.stage),
    output:
        temp(paths.part("{stage}", "{model}/{batch}-of-{batches}.jsonl")),
    log:
        paths.log("{stage}.{model}.{batch}-of-{batches}"),
    benchmark:
        paths.benchmark("{stage}.{model}.{batch}-of-{batches}")
    conda:
        ENVIRONMENT
    threads: lambda wildcards: plan.ask_resources(wildcards.model)["threads"]
    resources:
        gpu=lambda wildcards: plan.ask_resources(wildcards.model)["gpu"],
        mem_mb=lambda wildcards: plan.ask_resources(wildcards.model)["mem_mb"],
    script:
        "../scripts/ask.py"


rule truth:
    """Label the clips with a stronger model's answers."""
    input:
        upstream=plan.upstream("truth"),
        parts=plan.reply_parts("truth"),
    output:
        runs=plan.runs("truth"),
        asked=plan.asked("truth"),
        receipt=plan.receipt("truth"),
    log:
        paths.log("truth"),
    benchmark:
        paths.benchmark("truth")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/truth.py"


rule referee:
    """Score the referee's repeats."""
    input:
        upstream=plan.upstream("referee"),
        parts=plan.reply_parts("referee"),
    output:
        runs=plan.runs("referee"),
        asked=plan.asked("referee"),
        receipt=plan.receipt("referee"),
    log:
        paths.log("referee"),
    benchmark:
        paths.benchmark("referee")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/runs.py"


use rule referee as candidates with:
    input:
        upstream=plan.upstream("candidates"),
        parts=plan.reply_parts("candidates"),
    output:
        runs=plan.runs("candidates"),
        asked=plan.asked("candidates"),
        receipt=plan.receipt("candidates"),
    log:
        paths.log("candidates"),
    benchmark:
        paths.benchmark("candidates")


use rule referee as escalate with:
    input:
        upstream=plan.upstream("escalate"),
        parts=plan.reply_parts("escalate"),
    output:
        runs=plan.runs("escalate"),
        asked=plan.asked("escalate"),
        receipt=plan.receipt("escalate"),
    log:
        paths.log("escalate"),
    benchmark:
        paths.benchmark("escalate")
