# Reads keyframes. Writes results/runs/TASK/MODEL.jsonl, the raw replies, and results/asked/.
# `ask` makes the calls, in batches. A rule for each role then collects its batches, which are temporary:
# forcing that rule asks again, and the cache answers all but the calls that had failed.


# What each role's models are asked about.
ASKED_ABOUT = {
    "truth": {"clips": clips_of("study")},
    "referee": {"clips": LABELLED_CLIPS},
    "candidates": {"clips": LABELLED_CLIPS, "gold": results / "gold.csv"},
    "escalate": {"clips": LABELLED_CLIPS},
    "route_referee": {"clips": clips_of("route"), "router": OWN_ROUTER},
    "route_escalate": {"clips": work / "footage/route/escalated.jsonl"},
    "audit_referee": {"clips": checked(questioned_clips), "after": AUDIT_IS_CHECKED},
}
# A model with both roles is never asked by two jobs at once.
if study.escalate_to in study.candidates:
    ASKED_ABOUT["escalate"]["after"] = work / "asked/candidates"


rule ask:
    """Ask one model about one batch of clips. A server starts on the first cache miss."""
    input:
        guard("ask.{role}.{model}.{batch}"),
        unpack(asked_about),
    output:
        replies=temp(directory(work / "parts/ask/{role}/{model}/{batch}")),
    log:
        logs / "ask.{role}.{model}.{batch}.log",
    benchmark:
        logs / "benchmarks/ask.{role}.{model}.{batch}.tsv"
    threads: lambda wildcards: ask_needs(wildcards).threads
    resources:
        gpu=lambda wildcards: ask_needs(wildcards).gpu,
        mem_mb=lambda wildcards: ask_needs(wildcards).mem_mb,
    params:
        asking=setting(asking, "{role}"),
        code=code_hash("questions"),
        workspace=workspace,
    script:
        "../scripts/ask.py"


rule referee:
    """Collect the referee's repeats."""
    input:
        guard("referee"),
        batches=ask_batches("referee"),
        clips=LABELLED_CLIPS,
    output:
        replies=[update(file) for file in replies_of("referee")],
        done=touch(work / "asked/referee"),
    log:
        logs / "referee.log",
    benchmark:
        logs / "benchmarks/referee.tsv"
    params:
        asking=setting(asking, "referee"),
        weights=fingerprint(asking, "referee"),
        code=code_hash("questions"),
        workspace=workspace,
    script:
        "../scripts/collect.py"


# Collect each candidate's prediction of easy or hard.
use rule referee as candidates with:
    input:
        guard("candidates"),
        batches=ask_batches("candidates"),
        clips=LABELLED_CLIPS,
        gold=results / "gold.csv",
    output:
        replies=[update(file) for file in replies_of("candidates")],
        done=touch(work / "asked/candidates"),
    log:
        logs / "candidates.log",
    benchmark:
        logs / "benchmarks/candidates.tsv"
    params:
        asking=setting(asking, "candidates"),
        weights=fingerprint(asking, "candidates"),
        code=code_hash("questions"),
        workspace=workspace,


# Collect the stronger model's answers, for the cascade's curve.
use rule referee as escalate with:
    input:
        guard("escalate"),
        batches=ask_batches("escalate"),
        clips=LABELLED_CLIPS,
    output:
        replies=[update(file) for file in replies_of("escalate")],
        done=touch(work / "asked/escalate"),
    log:
        logs / "escalate.log",
    benchmark:
        logs / "benchmarks/escalate.tsv"
    params:
        asking=setting(asking, "escalate"),
        weights=fingerprint(asking, "escalate"),
        code=code_hash("questions"),
        workspace=workspace,


rule truth:
    """Label the clips with a stronger model's answers."""
    input:
        guard("truth"),
        batches=ask_batches("truth"),
        clips=clips_of("study"),
    output:
        replies=[update(file) for file in replies_of("truth")],
        done=touch(work / "asked/truth"),
        labelled=work / "footage/study/labelled.jsonl",
        unlabelled=work / "footage/study/unlabelled.csv",
    log:
        logs / "truth.log",
    benchmark:
        logs / "benchmarks/truth.tsv"
    params:
        asking=setting(asking, "truth"),
        weights=fingerprint(asking, "truth"),
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/truth.py"
