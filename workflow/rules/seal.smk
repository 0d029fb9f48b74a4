# Reads all of the results. Writes SHA256SUMS and what describes them, and the archive beside them.
# Both rules take every core and the lowest priority, so that they start after a run's other targets.


rule seal:
    """Compare each file of ours with its job's record, and then describe and hash them all."""
    input:
        replies=replies_of("truth", "referee", "candidates", "escalate"),
        evals=EVAL_FILES,
        tables=[results / name for name in ("gold.csv", "baselines.csv", "routers.csv", "left_out.csv")],
        records=[results / name for name in ("study.json", "router.json", "validation.json")],
        shards=work / "shard_hashes.json",
        page=results / "report.html",
        settings=settings_file("seal"),
    output:
        sums=update(results / "SHA256SUMS"),
        record=update(results / "seal.json"),
        crate=update(results / "ro-crate-metadata.json"),
        config=update(results / "config.json"),
    log:
        logs / "seal.log",
    benchmark:
        logs / "benchmarks/seal.tsv"
    priority: -1
    localrule: True
    threads: workflow.cores
    params:
        settings=settings("seal"),
    script:
        "../scripts/seal.py"


rule archive:
    """Verify the results, and pack the current ones as one file named by the content id."""
    input:
        sums=results / "SHA256SUMS",
    log:
        logs / "archive.log",
    priority: -1
    localrule: True
    threads: workflow.cores
    params:
        settings=settings("archive"),
    script:
        "../scripts/archive.py"
