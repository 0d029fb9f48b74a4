# Reads runs/. Writes gold.csv, baselines.csv, study.json, left_out.csv and environments/.


rule gold:
    """Easy where every repeat was right, hard otherwise."""
    input:
        plan.inputs("gold"),
    output:
        outputs["gold"],
    log:
        paths.log("gold"),
    benchmark:
        paths.benchmark("gold")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule baselines:
    """How well each candidate predicts gold."""
    input:
        plan.inputs("baselines"),
    output:
        outputs["baselines"],
    log:
        paths.log("baselines"),
    benchmark:
        paths.benchmark("baselines")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule environments:
    """The two evals, as installable folders."""
    input:
        plan.inputs("environments"),
    output:
        outputs["environments"],
    log:
        paths.log("environments"),
    benchmark:
        paths.benchmark("environments")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
