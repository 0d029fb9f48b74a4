# Reads the dataset and any label file. Writes clips, their keyframes and their image features
# to the working folder. The study's clips are named "study"; `label`, `route` and each audit have their own.


rule fetch:
    """List the episodes, read the label file, and download the shards that are wanted whole."""
    input:
        guard("fetch"),
    output:
        episodes=work / "footage/study/episodes.jsonl",
        labels=work / "footage/study/labels.jsonl",
        source=work / "footage/study/source.json",
    log:
        logs / "fetch.log",
    benchmark:
        logs / "benchmarks/fetch.tsv"
    params:
        footage=setting(footage_settings, "study"),
        content=fingerprint(footage_settings, "study"),
        code=code_hash("footage"),
        workspace=workspace,
    script:
        "../scripts/fetch.py"


rule cut:
    """Cut one batch of clips into the cache."""
    input:
        guard("cut.{clips}.{batch}"),
        episodes=work / "footage/{clips}/episodes.jsonl",
        labels=work / "footage/{clips}/labels.jsonl",
        source=work / "footage/{clips}/source.json",
    output:
        losses=temp(work / "parts/cut/{clips}/{batch}"),
    log:
        logs / "cut.{clips}.{batch}.log",
    benchmark:
        logs / "benchmarks/cut.{clips}.{batch}.tsv"
    params:
        footage=setting(footage_settings, "{clips}"),
        content=fingerprint(footage_settings, "{clips}"),
        code=code_hash("footage"),
        workspace=workspace,
    script:
        "../scripts/cut.py"


rule keyframes:
    """Draw the seeded sample from the cut clips, and list it with its keyframes."""
    input:
        guard("keyframes"),
        episodes=work / "footage/study/episodes.jsonl",
        labels=work / "footage/study/labels.jsonl",
        source=work / "footage/study/source.json",
        batches=cut_batches("study"),
    output:
        clips=update(work / "footage/study/clips.jsonl"),
        index=update(work / "footage/study/frames.index"),
        summary=update(work / "footage/study/footage.json"),
    log:
        logs / "keyframes.log",
    benchmark:
        logs / "benchmarks/keyframes.tsv"
    params:
        footage=setting(footage_settings, "study"),
        content=fingerprint(footage_settings, "study"),
        code=code_hash("footage"),
        workspace=workspace,
    script:
        "../scripts/keyframes.py"


# The same two steps for all other clips.
use rule fetch as fetch_for with:
    input:
        guard("fetch_for.{footage}"),
    output:
        episodes=work / "footage/{footage}/episodes.jsonl",
        labels=work / "footage/{footage}/labels.jsonl",
        source=work / "footage/{footage}/source.json",
    log:
        logs / "fetch_for.{footage}.log",
    benchmark:
        logs / "benchmarks/fetch_for.{footage}.tsv"
    params:
        footage=setting(footage_settings, "{footage}"),
        content=fingerprint(footage_settings, "{footage}"),
        code=code_hash("footage"),
        workspace=workspace,


use rule keyframes as keyframes_for with:
    input:
        guard("keyframes_for.{footage}"),
        episodes=work / "footage/{footage}/episodes.jsonl",
        labels=work / "footage/{footage}/labels.jsonl",
        source=work / "footage/{footage}/source.json",
        batches=cut_batches("{footage}"),
    output:
        clips=update(work / "footage/{footage}/clips.jsonl"),
        index=update(work / "footage/{footage}/frames.index"),
        summary=update(work / "footage/{footage}/footage.json"),
    log:
        logs / "keyframes_for.{footage}.log",
    benchmark:
        logs / "benchmarks/keyframes_for.{footage}.tsv"
    params:
        footage=setting(footage_settings, "{footage}"),
        content=fingerprint(footage_settings, "{footage}"),
        code=code_hash("footage"),
        workspace=workspace,


rule embed:
    """Run the image encoder on one batch of clips, into the cache."""
    input:
        guard("embed.{clips}.{batch}"),
        clips=work / "footage/{clips}/clips.jsonl",
        router=lambda wildcards: OWN_ROUTER if wildcards.clips == "route" else [],
        after=lambda wildcards: AUDIT_IS_CHECKED if wildcards.clips.startswith("audit-") else [],
    output:
        precision=temp(work / "parts/embed/{clips}/{batch}"),
    log:
        logs / "embed.{clips}.{batch}.log",
    benchmark:
        logs / "benchmarks/embed.{clips}.{batch}.tsv"
    threads: 4
    resources:
        gpu=lambda wildcards: picked(embedding, wildcards.clips).gpus(GPUS),
        mem_mb=3000,
    params:
        embedding=setting(embedding, "{clips}"),
        code=code_hash("routing"),
        workspace=workspace,
    script:
        "../scripts/embed.py"
