# Reads decisions and the dataset. Writes failed_episodes.csv and a new LeRobot dataset.

if not study.export.audit:
    DECISIONS = [results / "decisions.csv"]
elif study.audit and study.export.audit == AUDIT:
    DECISIONS = [work / "audits" / AUDIT / "input.json"]
else:  # An earlier audit, which this config does not run.
    DECISIONS = []


rule verdicts:
    """List the episodes that fail."""
    input:
        clips=with_plain_errors(exported_clips),
        footage=with_plain_errors(
            lambda wildcards: [table.with_name("footage.json") for table in exported_clips(wildcards)]
        ),
        decisions=DECISIONS,
        settings=settings_file("verdicts"),
    output:
        failed=report(update(results / "failed_episodes.csv"), category="Export"),
        passed=work / "passed_episodes.json",
    log:
        logs / "verdicts.log",
    benchmark:
        logs / "benchmarks/verdicts.tsv"
    params:
        settings=settings("verdicts"),
    script:
        "../scripts/verdicts.py"


rule export:
    """Write the episodes that passed, whole, trimmed or split, as a LeRobot v3.0 dataset."""
    input:
        passed=work / "passed_episodes.json",
        settings=settings_file("export"),
    output:
        done=touch(work / "exported"),
    log:
        logs / "export.log",
    benchmark:
        logs / "benchmarks/export.tsv"
    resources:
        mem_mb=4000,
    params:
        settings=settings("export"),
    script:
        "../scripts/export.py"


rule check_frames:
    """Compare the study's keyframes with what LeRobotDataset returns."""
    input:
        clips=clips_of(SAMPLES[0]),
        settings=settings_file("check_frames"),
    output:
        done=touch(work / "frames_match"),
    log:
        logs / "check_frames.log",
    benchmark:
        logs / "benchmarks/check_frames.tsv"
    resources:
        mem_mb=4000,
    params:
        settings=settings("check_frames"),
    script:
        "../scripts/check_frames.py"
