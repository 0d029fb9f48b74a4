# Reads all of the results. Writes SHA256SUMS and what describes them, and the archive beside them.


rule seal:
    """Describe and hash every file of ours, once the run's other targets are done."""
    input:
        checked(seal_guard),
        checked(other_targets),
        leftovers("truth", "candidates", "escalate", "train_truth", "train_referee"),
        [work / "learned"] if not LEARNED_FILES and Ownership(paths).has_written("learn") else [],
        page=results / "report.html",
    output:
        sums=update(results / "SHA256SUMS"),
        record=update(results / "seal.json"),
        crate=update(results / "ro-crate-metadata.json"),
        config=update(results / "config.json"),
    log:
        logs / "seal.log",
    benchmark:
        logs / "benchmarks/seal.tsv"
    params:
        study=study,
        current=lambda wildcards, input: current(),
        code=code_hash("provenance"),
        workspace=workspace,
    script:
        "../scripts/seal.py"


rule archive:
    """Verify the results, and pack the current ones as one file named by the content id."""
    input:
        guard("archive"),
        sums=results / "SHA256SUMS",
    output:
        where=work / "archive_path.txt",
    log:
        logs / "archive.log",
    benchmark:
        logs / "benchmarks/archive.tsv"
    params:
        study=study,
        archives=str(study.archives_folder),
        current=lambda wildcards, input: current(),
        code=code_hash("provenance"),
        workspace=workspace,
    script:
        "../scripts/archive.py"
