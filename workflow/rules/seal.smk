# Reads all of the results. Writes SHA256SUMS and what describes them, and the archive beside them.


rule seal:
    """Describe and hash every file of ours, once the run's other targets are done."""
    input:
        plan.inputs("seal"),
        other_targets,
    output:
        outputs["seal"],
    log:
        paths.log("seal"),
    benchmark:
        paths.benchmark("seal")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule archive:
    """Verify the results, and pack the current ones as one file named by the content id."""
    input:
        plan.inputs("archive"),
    output:
        outputs["archive"],
    log:
        paths.log("archive"),
    benchmark:
        paths.benchmark("archive")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
