# Reads a random sample of uncropped clips. Writes label.html.


rule label:
    """Write a page on which to label the sample, with no server."""
    input:
        guard("label"),
        clips=clips_of("label"),
    output:
        page=update(results / "label.html"),
    log:
        logs / "label.log",
    benchmark:
        logs / "benchmarks/label.tsv"
    params:
        question=setting(lambda study: study.question),
        dataset=setting(lambda study: study.dataset),
        label_file=setting(lambda study: study.label_file),
        labels=fingerprint(lambda study: [study.label_file] if study.label_file else []),
        code=code_hash("labelling"),
        workspace=workspace,
    script:
        "../scripts/label.py"
