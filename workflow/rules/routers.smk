# Reads scores.csv, gold.csv and results/runs/. Writes routers.csv and router.json.

ROUTED_QUESTION = next(its for its in study.questions if study.routing.question in (None, its.name))


rule routers:
    """Measure what each router would buy, and choose the one that `route` applies."""
    input:
        clips=DEV_CLIPS,
        unlabelled=unlabelled_clips([labelled_clips(ROUTED_QUESTION)]),
        gold=results / "gold.csv",
        scores=results / "scores.csv",
        learned=LEARNED_FILES,
        replies=replies_of("referee", "candidates", "escalate"),
        batches=embed_batches(*(table.parent.name for table in DEV_CLIPS)),
        settings=settings_file("routers"),
    output:
        routers=report(update(results / "routers.csv"), category="Tables"),
        router=update(results / "router.json"),
        summaries=work / "router_summaries.json",
    log:
        logs / "routers.log",
    benchmark:
        logs / "benchmarks/routers.tsv"
    params:
        settings=settings("routers"),
    script:
        "../scripts/routers.py"
