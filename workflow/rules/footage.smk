# Reads the dataset and any label files. Writes clips, their keyframes and their image features
# to the working folder. Each question has its own clips for each split. So have `label`, `route` and each audit.

FETCHED = ("episodes.jsonl", "labels.jsonl", "source.json")
DRAWN = ("clips.jsonl", "frames.index", "footage.json")


rule fetch:
    """List the episodes, read the label files, and download the shards that are wanted whole."""
    input:
        settings=settings_file("fetch"),
    output:
        [work / "footage" / sample / name for sample in SAMPLES for name in FETCHED],
    log:
        logs / "fetch.log",
    benchmark:
        logs / "benchmarks/fetch.tsv"
    params:
        settings=settings("fetch"),
    script:
        "../scripts/fetch.py"


rule cut:
    """Cut one batch of clips into the cache."""
    input:
        episodes=work / "footage/{clips}/episodes.jsonl",
        labels=work / "footage/{clips}/labels.jsonl",
        source=work / "footage/{clips}/source.json",
        settings=settings_file("cut", "{clips}"),
    output:
        losses=temp(work / "parts/cut/{clips}/{batch}"),
    log:
        logs / "cut.{clips}.{batch}.log",
    benchmark:
        logs / "benchmarks/cut.{clips}.{batch}.tsv"
    params:
        settings=settings("cut", "{clips}"),
    script:
        "../scripts/cut.py"


rule keyframes:
    """Draw each question's seeded sample, and list it with its keyframes."""
    input:
        fetched=[work / "footage" / sample / name for sample in SAMPLES for name in FETCHED],
        batches=cut_batches(*SAMPLES),
        settings=settings_file("keyframes"),
    output:
        [update(work / "footage" / sample / name) for sample in SAMPLES for name in DRAWN],
    log:
        logs / "keyframes.log",
    benchmark:
        logs / "benchmarks/keyframes.tsv"
    params:
        settings=settings("keyframes"),
    script:
        "../scripts/keyframes.py"


# The same two steps for all other clips.
use rule fetch as fetch_for with:
    input:
        settings=settings_file("fetch_for", "{footage}"),
    output:
        [work / "footage/{footage}" / name for name in FETCHED],
    log:
        logs / "fetch_for.{footage}.log",
    benchmark:
        logs / "benchmarks/fetch_for.{footage}.tsv"
    params:
        settings=settings("fetch_for", "{footage}"),


use rule keyframes as keyframes_for with:
    input:
        fetched=[work / "footage/{footage}" / name for name in FETCHED],
        batches=cut_batches("{footage}"),
        settings=settings_file("keyframes_for", "{footage}"),
    output:
        [update(work / "footage/{footage}" / name) for name in DRAWN],
    log:
        logs / "keyframes_for.{footage}.log",
    benchmark:
        logs / "benchmarks/keyframes_for.{footage}.tsv"
    params:
        settings=settings("keyframes_for", "{footage}"),


rule embed:
    """Run the image encoder on one batch of clips, into the cache."""
    input:
        clips=work / "footage/{clips}/clips.jsonl",
        router=lambda wildcards: OWN_ROUTER if wildcards.clips == "route" else [],
        after=lambda wildcards: AUDIT_IS_CHECKED if wildcards.clips.startswith("audit-") else [],
        settings=settings_file("embed", "{clips}"),
    output:
        precision=temp(work / "parts/embed/{clips}/{batch}"),
    log:
        logs / "embed.{clips}.{batch}.log",
    benchmark:
        logs / "benchmarks/embed.{clips}.{batch}.tsv"
    threads: 4
    resources:
        gpu=lambda wildcards: plan().pick(embedding, wildcards.clips).gpus(GPUS),
        mem_mb=3000,
    params:
        settings=settings("embed", "{clips}"),
    script:
        "../scripts/embed.py"
