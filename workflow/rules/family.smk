# Reads results/runs/. Writes gold.csv, study.json, left_out.csv, environments/ and validation.json.

# Among several referees, one that cannot run has no router eval. So those evals are not named here.
EVALS = {pair.question_task for pair in PAIRS} | {
    pair.router_task for pair in PAIRS if not pair.among_referees
}
MANIFESTS = [f"assets/{split}/manifest.jsonl" for split in study.splits]
EVAL_FILES = [results / "environments/README.md"] + [
    results / "environments" / task / name
    for task in sorted(EVALS)
    for name in ("README.md", "ATTRIBUTION.md", "pyproject.toml", *MANIFESTS)
]


rule gold:
    """Call a clip easy where every repeat of the referee was right, and hard otherwise."""
    input:
        runs=replies_of("referee"),
        settings=settings_file("gold"),
    output:
        gold=report(update(results / "gold.csv"), category="Tables"),
    log:
        logs / "gold.log",
    benchmark:
        logs / "benchmarks/gold.tsv"
    params:
        settings=settings("gold"),
    script:
        "../scripts/gold.py"


rule environments:
    """Write each eval as an installable folder, and give the study its content id."""
    input:
        clips=LABELLED_CLIPS,
        footage=[clips_of(sample).with_name("footage.json") for sample in SAMPLES],
        unlabelled=unlabelled_clips(DEV_CLIPS),
        replies=replies_of("truth", "referee", "candidates"),
        gold=results / "gold.csv",
        baselines=results / "baselines.csv",
        settings=settings_file("environments"),
    output:
        study=update(results / "study.json"),
        left_out=report(update(results / "left_out.csv"), category="Tables"),
        evals=[update(file) for file in EVAL_FILES],
        shards=work / "shard_hashes.json",
    log:
        logs / "environments.log",
    benchmark:
        logs / "benchmarks/environments.tsv"
    params:
        settings=settings("environments"),
    script:
        "../scripts/environments.py"
