# Reads decisions.csv and the source. Writes failed_episodes.csv and a new LeRobot dataset.


rule verdicts:
    """List the episodes that fail. This needs no lerobot."""
    input:
        upstream=plan.upstream("verdicts"),
    output:
        results / "failed_episodes.csv",
        receipt=plan.receipt("verdicts"),
    log:
        paths.log("verdicts"),
    benchmark:
        paths.benchmark("verdicts")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/verdicts.py"


rule export:
    """Write the episodes that passed as a LeRobot v3.0 dataset."""
    input:
        rules.verdicts.output,
    log:
        paths.log("export"),
    benchmark:
        paths.benchmark("export")
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=4000,
    script:
        "../scripts/export.py"


rule check_frames:
    """Compare the study's keyframes with what LeRobotDataset returns."""
    input:
        rules.keyframes.output,
    log:
        paths.log("check_frames"),
    benchmark:
        paths.benchmark("check_frames")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4000,
    script:
        "../scripts/check_frames.py"
