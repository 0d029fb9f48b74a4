# Reads keyframes, results/runs/ and gold.csv. Writes routers.csv and router.json.

ROUTED_CLIPS = labelled_clips(next(q for q in study.questions if study.routing.question in (None, q.name)))


rule routers:
    """Compare the routers out of fold, choose one, and certify its threshold."""
    input:
        clips=ROUTED_CLIPS,
        unlabelled=unlabelled_clips([ROUTED_CLIPS]),
        gold=results / "gold.csv",
        replies=replies_of("referee", "candidates", "escalate"),
        batches=embed_batches(ROUTED_CLIPS.parent.name),
        settings=settings_file("routers"),
    output:
        routers=report(update(results / "routers.csv"), category="Tables"),
        router=update(results / "router.json"),
        comparison=work / "router_comparison.json",
    log:
        logs / "routers.log",
    benchmark:
        logs / "benchmarks/routers.tsv"
    params:
        settings=settings("routers"),
    script:
        "../scripts/routers.py"
