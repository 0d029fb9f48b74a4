# Reads router.json and footage with no labels. Writes decisions.csv, route.json and review.html.


# Collect the referee's answer about each clip.
use rule referee as route_referee with:
    input:
        guard("route_referee"),
        batches=ask_batches("route_referee"),
        clips=clips_of("route"),
        router=OWN_ROUTER,
    output:
        replies=[update(file) for file in replies_of("route_referee")],
        done=touch(work / "asked/route_referee"),
    log:
        logs / "route_referee.log",
    benchmark:
        logs / "benchmarks/route_referee.tsv"
    params:
        asking=setting(asking, "route_referee"),
        weights=fingerprint(asking, "route_referee"),
        code=code_hash("questions"),
        workspace=workspace,


rule route_scores:
    """Score every clip with the router, and list those to escalate."""
    input:
        guard("route_scores"),
        clips=clips_of("route"),
        router=OWN_ROUTER,
        replies=replies_of("route_referee"),
        batches=embed_batches("route"),
    output:
        decisions=work / "route/decisions.csv",
        drift=work / "route/drift.json",
        escalated=work / "footage/route/escalated.jsonl",
    log:
        logs / "route_scores.log",
    benchmark:
        logs / "benchmarks/route_scores.tsv"
    params:
        router=setting(router_in_use),
        borrowed=fingerprint(router_in_use),
        embedding=setting(embedding, "route"),
        encoder=fingerprint(embedding, "route"),
        code=code_hash("routing"),
        workspace=workspace,
    script:
        "../scripts/route_scores.py"


# Collect the stronger model's answers about the escalated clips.
use rule referee as route_escalate with:
    input:
        guard("route_escalate"),
        batches=ask_batches("route_escalate"),
        clips=work / "footage/route/escalated.jsonl",
    output:
        replies=[update(file) for file in replies_of("route_escalate")],
        done=touch(work / "asked/route_escalate"),
    log:
        logs / "route_escalate.log",
    benchmark:
        logs / "benchmarks/route_escalate.tsv"
    params:
        asking=setting(asking, "route_escalate"),
        weights=fingerprint(asking, "route_escalate"),
        code=code_hash("questions"),
        workspace=workspace,


rule route:
    """Give every clip its final answer, write the page to review them, and say what was saved."""
    input:
        guard("route"),
        leftovers("route_escalate"),
        clips=clips_of("route"),
        footage=work / "footage/route/footage.json",
        router=OWN_ROUTER,
        scored=work / "route/decisions.csv",
        drift=work / "route/drift.json",
        replies=replies_of("route_referee", "route_escalate"),
        sampled=[] if study.routing.router else replies_of("truth", "referee", "escalate"),
    output:
        decisions=report(update(results / "decisions.csv"), category="Routing"),
        summary=update(results / "route.json"),
        page=update(results / "review.html"),
    log:
        logs / "route.log",
    benchmark:
        logs / "benchmarks/route.tsv"
    params:
        router=setting(router_in_use),
        borrowed=fingerprint(router_in_use),
        question=setting(lambda study: study.question),
        escalate_to=study.escalate_to,
        people=setting(peoples_answers),
        answers=fingerprint(peoples_answers),
        bills=setting(bills),
        code=code_hash("labelling"),
        workspace=workspace,
    script:
        "../scripts/route.py"
