# Reads the clips and the cache. Writes nothing.


rule estimate:
    """Count and price the calls that a run would make. It makes none."""
    input:
        clips=with_plain_errors(estimated_clips),
        after=AUDIT_IS_CHECKED if study.audit else [],
    log:
        logs / "estimate.log",
    params:
        settings=settings("estimate"),
    script:
        "../scripts/estimate.py"
