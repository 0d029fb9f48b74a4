# Reads router.json and footage with no labels. Writes decisions.csv, route.json and review.html.

from referee_lab.pipeline.settings.routing import route_functions

OWN_ROUTER = [] if study.routing.router else [results / "router.json"]
IS_TRAINED_TO_ROUTE = study.train and route_functions(study)
ASKED_ABOUT["route_referee"] = {"clips": clips_of("route"), "router": OWN_ROUTER}
ASKED_ABOUT["route_escalate"] = {"clips": work / "footage/route/escalated.jsonl"}


# Collect the referee's answer about each clip.
use rule referee as route_referee with:
    input:
        batches=ask_batches("route_referee"),
        clips=clips_of("route"),
        router=OWN_ROUTER,
        settings=settings_file("route_referee"),
    output:
        replies=[update(file) for file in replies_of("route_referee")],
        done=touch(work / "asked/route_referee"),
    log:
        logs / "route_referee.log",
    benchmark:
        logs / "benchmarks/route_referee.tsv"
    params:
        settings=settings("route_referee"),


rule route_scores:
    """Score every clip with the router, and list those to escalate."""
    input:
        clips=clips_of("route"),
        router=OWN_ROUTER,
        replies=replies_of("route_referee"),
        batches=embed_batches("route"),
        train=labelled_clips(ROUTED_QUESTION, TRAIN) if IS_TRAINED_TO_ROUTE else [],
        training_replies=replies_of("referee") if IS_TRAINED_TO_ROUTE else [],
        settings=settings_file("route_scores"),
    output:
        decisions=work / "route/decisions.csv",
        drift=work / "route/drift.json",
        escalated=work / "footage/route/escalated.jsonl",
    log:
        logs / "route_scores.log",
    benchmark:
        logs / "benchmarks/route_scores.tsv"
    params:
        settings=settings("route_scores"),
    script:
        "../scripts/route_scores.py"


# Collect the stronger model's answers about the escalated clips.
use rule referee as route_escalate with:
    input:
        batches=ask_batches("route_escalate"),
        clips=work / "footage/route/escalated.jsonl",
        settings=settings_file("route_escalate"),
    output:
        replies=[update(file) for file in replies_of("route_escalate")],
        done=touch(work / "asked/route_escalate"),
    log:
        logs / "route_escalate.log",
    benchmark:
        logs / "benchmarks/route_escalate.tsv"
    params:
        settings=settings("route_escalate"),


rule route:
    """Give every clip its final answer, write the page to review them, and say what was saved."""
    input:
        clips=clips_of("route"),
        footage=work / "footage/route/footage.json",
        router=OWN_ROUTER,
        scored=work / "route/decisions.csv",
        drift=work / "route/drift.json",
        replies=replies_of("route_referee", "route_escalate"),
        sampled=[] if study.routing.router else replies_of("truth", "referee", "escalate"),
        settings=settings_file("route"),
    output:
        decisions=report(update(results / "decisions.csv"), category="Routing"),
        summary=update(results / "route.json"),
        page=update(results / "review.html"),
    log:
        logs / "route.log",
    benchmark:
        logs / "benchmarks/route.tsv"
    params:
        settings=settings("route"),
    script:
        "../scripts/route.py"
