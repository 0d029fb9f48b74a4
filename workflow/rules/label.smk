# Reads a random sample of uncropped clips. Writes label.html, and a page for each further question.

from referee_lab.pipeline.settings.footage import label_footage, label_pages


rule label:
    """Write a page on which to label the sample, with no server."""
    input:
        clips=[clips_of(label_footage(question)) for question in label_pages(study).values()],
        settings=settings_file("label"),
    output:
        pages=[update(results / page) for page in label_pages(study)],
    log:
        logs / "label.log",
    benchmark:
        logs / "benchmarks/label.tsv"
    params:
        settings=settings("label"),
    script:
        "../scripts/label.py"
