# Reads keyframes, runs/ and gold.csv. Writes routers.csv and router.json.


rule routers:
    """Compare the routers out of fold, choose one and certify its threshold."""
    input:
        plan.inputs("routers"),
    output:
        outputs["routers"],
    log:
        paths.log("routers"),
    benchmark:
        paths.benchmark("routers")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"
