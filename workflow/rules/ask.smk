# Reads keyframes. Writes results/runs/TASK/MODEL.jsonl, the raw replies, and results/asked/.
# `ask` makes one model's calls, for every question and both splits. A rule for each role then collects its
# batches, which are temporary: forcing that rule asks again, and the cache answers all but the failed calls.

# What each role's models are asked about. The files of `route` and of the audit add theirs.
ASKED_ABOUT = {
    "truth": {"clips": [clips_of(sample) for sample in SAMPLES]},
    "referee": {"clips": LABELLED_CLIPS},
    "candidates": {"clips": DEV_CLIPS, "gold": results / "gold.csv"},
    "escalate": {"clips": DEV_CLIPS},
}
# A model with two roles loads once: its first job answers the later one's calls too.
if study.escalate_to in study.referees:
    ASKED_ABOUT["escalate"]["after"] = work / "asked/referee"
if study.escalate_to in [candidate.asked_model for candidate in study.prompted_candidates]:
    ASKED_ABOUT["escalate"]["after"] = work / "asked/candidates"


rule ask:
    """Ask one model about one batch of clips. A server starts on the first cache miss."""
    input:
        unpack(asked_about),
        settings=settings_file("{role}"),
    output:
        replies=temp(directory(work / "parts/ask/{role}/{model}/{batch}")),
    log:
        logs / "ask.{role}.{model}.{batch}.log",
    benchmark:
        logs / "benchmarks/ask.{role}.{model}.{batch}.tsv"
    threads: lambda wildcards: needs_of_model(wildcards).threads
    resources:
        gpu=lambda wildcards: needs_of_model(wildcards).gpu,
        mem_mb=lambda wildcards: needs_of_model(wildcards).mem_mb,
    params:
        settings=settings("ask", "{role}"),
    script:
        "../scripts/ask.py"


rule referee:
    """Collect each referee's repeats."""
    input:
        batches=ask_batches("referee"),
        clips=LABELLED_CLIPS,
        settings=settings_file("referee"),
    output:
        replies=[update(file) for file in replies_of("referee")],
        done=touch(work / "asked/referee"),
    log:
        logs / "referee.log",
    benchmark:
        logs / "benchmarks/referee.tsv"
    params:
        settings=settings("referee"),
    script:
        "../scripts/collect.py"


# Collect each candidate's prediction of easy or hard.
use rule referee as candidates with:
    input:
        batches=ask_batches("candidates"),
        clips=DEV_CLIPS,
        gold=results / "gold.csv",
        settings=settings_file("candidates"),
    output:
        replies=[update(file) for file in replies_of("candidates")],
        done=touch(work / "asked/candidates"),
    log:
        logs / "candidates.log",
    benchmark:
        logs / "benchmarks/candidates.tsv"
    params:
        settings=settings("candidates"),


# Collect the stronger model's answers, for the cascade's curve.
use rule referee as escalate with:
    input:
        batches=ask_batches("escalate"),
        clips=DEV_CLIPS,
        settings=settings_file("escalate"),
    output:
        replies=[update(file) for file in replies_of("escalate")],
        done=touch(work / "asked/escalate"),
    log:
        logs / "escalate.log",
    benchmark:
        logs / "benchmarks/escalate.tsv"
    params:
        settings=settings("escalate"),


rule truth:
    """Label the clips with a stronger model's answers."""
    input:
        batches=ask_batches("truth"),
        clips=ASKED_ABOUT["truth"]["clips"],
        settings=settings_file("truth"),
    output:
        replies=[update(file) for file in replies_of("truth")],
        done=touch(work / "asked/truth"),
        labelled=[table for table in LABELLED_CLIPS if table.name == "labelled.jsonl"],
        unlabelled=unlabelled_clips(LABELLED_CLIPS),
    log:
        logs / "truth.log",
    benchmark:
        logs / "benchmarks/truth.tsv"
    params:
        settings=settings("truth"),
    script:
        "../scripts/truth.py"


rule train_referee:
    """Ask as `referee` does, which covers both splits, and retry its failed calls."""
    input:
        ask_batches("referee"),
        work / "asked/referee",


rule train_truth:
    """The same for `truth`."""
    input:
        ask_batches("truth"),
        work / "asked/truth",
