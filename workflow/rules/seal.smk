# Reads all of the results. Writes SHA256SUMS and ro-crate-metadata.json, and the archive beside them.


rule seal:
    """Remove what an earlier config left, then describe and hash every file."""
    input:
        upstream=plan.upstream("seal"),
    output:
        results / "SHA256SUMS",
        results / "ro-crate-metadata.json",
        receipt=plan.receipt("seal"),
    log:
        paths.log("seal"),
    benchmark:
        paths.benchmark("seal")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/seal.py"


rule archive:
    """Verify the results, and write them as one file named by the content id."""
    input:
        rules.seal.output,
    log:
        paths.log("archive"),
    benchmark:
        paths.benchmark("archive")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    script:
        "../scripts/archive.py"
