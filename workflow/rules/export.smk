# Reads decisions and the dataset. Writes failed_episodes.csv and a new LeRobot dataset.

EXPORTED = exported_footage(study)
if not study.export.audit:
    DECISIONS = [results / "decisions.csv"]
elif study.audit and study.export.audit == AUDIT:
    DECISIONS = [work / "audits" / AUDIT / "input.json"]
else:  # An earlier audit, which this config does not run.
    DECISIONS = []


rule verdicts:
    """List the episodes that fail."""
    input:
        guard("verdicts"),
        clips=clips_of(EXPORTED),
        footage=work / "footage" / EXPORTED / "footage.json",
        decisions=DECISIONS,
    output:
        failed=report(update(results / "failed_episodes.csv"), category="Export"),
        passed=work / "passed_episodes.json",
    log:
        logs / "verdicts.log",
    benchmark:
        logs / "benchmarks/verdicts.tsv"
    params:
        decider=setting(verdict_rule),
        files=fingerprint(verdict_rule),
        code=code_hash("routing", "audit"),
        workspace=workspace,
    script:
        "../scripts/verdicts.py"


rule export:
    """Write the episodes that passed, whole or trimmed, as a LeRobot v3.0 dataset."""
    input:
        guard("export"),
        episodes=work / "footage" / EXPORTED / "episodes.jsonl",
        passed=work / "passed_episodes.json",
    output:
        done=touch(work / "exported"),
    log:
        logs / "export.log",
    benchmark:
        logs / "benchmarks/export.tsv"
    resources:
        mem_mb=4000,
    params:
        footage=setting(footage_settings, EXPORTED),
        content=fingerprint(lambda study: footage_settings(study, EXPORTED).whole_dataset()),
        export=setting(lambda study: study.export),
        audits=setting(lambda study: study.audits_folder),
        code=code_hash("footage"),
        workspace=workspace,
    script:
        "../scripts/export.py"


rule check_frames:
    """Compare the study's keyframes with what LeRobotDataset returns."""
    input:
        guard("check_frames"),
        clips=clips_of("study"),
    output:
        done=touch(work / "frames_match"),
    log:
        logs / "check_frames.log",
    benchmark:
        logs / "benchmarks/check_frames.tsv"
    resources:
        mem_mb=4000,
    params:
        footage=setting(footage_settings, "study"),
        code=code_hash("footage"),
        workspace=workspace,
    script:
        "../scripts/check_frames.py"
