# Reads decisions and the source. Writes failed_episodes.csv and a new LeRobot dataset.


rule verdicts:
    """List the episodes that fail. This needs no lerobot."""
    input:
        plan.inputs("verdicts"),
    output:
        outputs["verdicts"],
    log:
        paths.log("verdicts"),
    benchmark:
        paths.benchmark("verdicts")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/stage.py"


rule export:
    """Write the episodes that passed as a LeRobot v3.0 dataset."""
    input:
        plan.inputs("export"),
    output:
        outputs["export"],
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
        "../scripts/stage.py"


rule check_frames:
    """Compare the study's keyframes with what LeRobotDataset returns."""
    input:
        plan.inputs("check_frames"),
    output:
        outputs["check_frames"],
    log:
        paths.log("check_frames"),
    benchmark:
        paths.benchmark("check_frames")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4000,
    script:
        "../scripts/stage.py"
