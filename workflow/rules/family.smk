# Reads runs/. Writes gold.csv, baselines.csv, study.json, left_out.csv and environments/.


rule gold:
    """Easy where every repeat was right, hard otherwise."""
    input:
        upstream=plan.upstream("gold"),
    output:
        results / "gold.csv",
        receipt=plan.receipt("gold"),
    log:
        paths.log("gold"),
    benchmark:
        paths.benchmark("gold")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/gold.py"


rule baselines:
    """How well each candidate predicts gold."""
    input:
        upstream=plan.upstream("baselines"),
    output:
        results / "baselines.csv",
        receipt=plan.receipt("baselines"),
    log:
        paths.log("baselines"),
    benchmark:
        paths.benchmark("baselines")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/baselines.py"


rule environments:
    """The two evals, as installable folders."""
    input:
        upstream=plan.upstream("environments"),
    output:
        results / "study.json",
        results / "left_out.csv",
        plan.in_environments("README.md", "ATTRIBUTION.md", "pyproject.toml", "assets/dev/manifest.jsonl"),
        receipt=plan.receipt("environments"),
    log:
        paths.log("environments"),
    benchmark:
        paths.benchmark("environments")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/environments.py"
