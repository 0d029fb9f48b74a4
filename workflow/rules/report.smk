# Reads environments/ and the tables. Writes validation.json and report.html.


rule validate:
    """Check the family. If it is broken, still write validation.json and the report, then fail."""
    input:
        plan.inputs("validate"),
    output:
        outputs["validate"],
    log:
        paths.log("validate"),
    benchmark:
        paths.benchmark("validate")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/validate_family.py"


rule report:
    """One self-contained page."""
    input:
        plan.inputs("report"),
    output:
        outputs["report"],
    log:
        paths.log("report"),
    benchmark:
        paths.benchmark("report")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
