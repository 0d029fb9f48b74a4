# Reads environments/ and the tables. Writes validation.json and report.html.

# As the report's commands name them. It is handed on, so a file from elsewhere keeps only its name.
CONFIG_FILES = [
    str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file.name)
    for file in map(Path.absolute, map(Path, workflow.config_settings.configfiles))
]


rule validate:
    """Check the two evals. If they are broken, still write validation.json and the report, then fail."""
    input:
        guard("validate"),
        evals=EVAL_FILES,
        study=results / "study.json",
        tables=[results / name for name in ("gold.csv", "baselines.csv", "left_out.csv", "router.json")],
        replies=replies_of("truth", "referee", "candidates", "escalate"),
        comparison=work / "router_comparison.json",
    output:
        validation=update(results / "validation.json"),
    log:
        logs / "validate.log",
    benchmark:
        logs / "benchmarks/validate.tsv"
    params:
        models=setting(lambda study: models_used(study, *CONFIG_FILES)),
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/validate_family.py"


rule report:
    """Write the study's report, as one self-contained page."""
    input:
        guard("report"),
        evals=EVAL_FILES,
        study=results / "study.json",
        tables=[results / name for name in ("gold.csv", "baselines.csv", "left_out.csv", "router.json")],
        replies=replies_of("truth", "referee", "candidates", "escalate"),
        comparison=work / "router_comparison.json",
        validation=results / "validation.json",
    output:
        page=report(update(results / "report.html"), category="Report"),
    log:
        logs / "report.log",
    benchmark:
        logs / "benchmarks/report.tsv"
    params:
        models=setting(lambda study: models_used(study, *CONFIG_FILES)),
        code=code_hash("report"),
        workspace=workspace,
    script:
        "../scripts/report.py"


rule estimate:
    """Count and price the calls that a run would make. It makes none."""
    input:
        clips=checked(lambda wildcards: [clips_of(name) for name in picked(planned_calls).purposes]),
        after=AUDIT_IS_CHECKED if study.audit else [],
    log:
        logs / "estimate.log",
    params:
        planned=setting(planned_calls),
        workspace=workspace,
    script:
        "../scripts/estimate.py"
