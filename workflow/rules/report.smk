# Reads environments/ and the tables. Writes validation.json, report.html and figures/.

REPORTED = {
    "evals": EVAL_FILES,
    "study": results / "study.json",
    "tables": [results / name for name in ("gold.csv", "baselines.csv", "left_out.csv", "router.json")],
    "replies": replies_of("truth", "referee", "candidates", "escalate"),
    "summaries": work / "router_summaries.json",
    "transfer": TRANSFER,
}


rule validate:
    """Check every eval. If one is broken, still write validation.json and the report, then fail."""
    input:
        **REPORTED,
        settings=settings_file("validate"),
    output:
        validation=update(results / "validation.json"),
    log:
        logs / "validate.log",
    benchmark:
        logs / "benchmarks/validate.tsv"
    params:
        settings=settings("validate"),
    script:
        "../scripts/validate_family.py"


rule report:
    """Write the study's report, as one self-contained page, and its plots as SVG files."""
    input:
        **REPORTED,
        validation=results / "validation.json",
        settings=settings_file("report"),
    output:
        page=report(update(results / "report.html"), category="Report"),
    log:
        logs / "report.log",
    benchmark:
        logs / "benchmarks/report.tsv"
    params:
        settings=settings("report"),
    script:
        "../scripts/report.py"
