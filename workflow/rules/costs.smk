# Reads the clips, the cache and an audit's judged sample. Writes referees.csv.


rule estimate:
    """Count and price the calls that a run would make. It makes none."""
    input:
        plan.inputs("estimate"),
    output:
        outputs["estimate"],
    log:
        paths.log("estimate"),
    benchmark:
        paths.benchmark("estimate")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule referees:
    """Ask every model about the audit's judged sample, and say which would be the cheapest referee."""
    input:
        plan.inputs("referees"),
    output:
        outputs["referees"],
    log:
        paths.log("referees"),
    benchmark:
        paths.benchmark("referees")
    conda:
        ENVIRONMENT
    threads: plan.needs("referees").threads
    resources:
        gpu=plan.needs("referees").gpu,
        mem_mb=plan.needs("referees").mem_mb,
    script:
        "../scripts/stage.py"
