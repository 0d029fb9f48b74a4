# Reads keyframes, results/runs/ and gold.csv. Writes routers.csv and router.json.


rule routers:
    """Compare the routers out of fold, choose one, and certify its threshold."""
    input:
        guard("routers"),
        clips=LABELLED_CLIPS,
        unlabelled=UNLABELLED_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("referee", "candidates", "escalate"),
        batches=embed_batches("study"),
    output:
        routers=report(update(results / "routers.csv"), category="Tables"),
        router=update(results / "router.json"),
        comparison=work / "router_comparison.json",
    log:
        logs / "routers.log",
    benchmark:
        logs / "benchmarks/routers.tsv"
    params:
        study=setting(router_study),
        labels=fingerprint(router_study),
        embedding=setting(embedding, "study"),
        encoder=fingerprint(embedding, "study"),
        code=code_hash("routing"),
        workspace=workspace,
    script:
        "../scripts/routers.py"
