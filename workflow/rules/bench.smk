# Reads gold.csv, the candidates' replies and the training split. Writes learned/ and baselines.csv.

from referee_lab.config import TRAIN
from referee_lab.storage.paths import learned_files

LEARNED_FILES = [results / name for name in learned_files(study.learned_candidates)]
TRAIN_CLIPS = labelled_clips(study.question, TRAIN)


rule embed_splits:
    """Run the image encoder on one batch of both splits' clips, into the cache."""
    input:
        clips=[TRAIN_CLIPS, DEV_CLIPS[0]],
        settings=settings_file("embed_splits"),
    output:
        precision=temp(work / "parts/embed_splits/{batch}"),
    log:
        logs / "embed_splits.{batch}.log",
    benchmark:
        logs / "benchmarks/embed_splits.{batch}.tsv"
    threads: 4
    resources:
        gpu=lambda wildcards: plan().settings("embed_splits").values["embedding"].gpus(GPUS),
        mem_mb=3000,
    params:
        settings=settings("embed_splits"),
    script:
        "../scripts/embed_splits.py"


rule learn:
    """Fit the learned candidate on train alone, and keep its weights with the scored clips' features."""
    input:
        batches=lambda wildcards: (
            [work / "parts/embed_splits" / batch for batch in batches_of(TRAIN_CLIPS.parent.name)]
            if LEARNED_FILES
            else []
        ),
        train=TRAIN_CLIPS if LEARNED_FILES else [],
        replies=replies_of("referee"),
        dev=DEV_CLIPS[0],
        settings=settings_file("learn"),
    output:
        stored=[update(file) for file in LEARNED_FILES],
        done=touch(work / "learned"),
    log:
        logs / "learn.log",
    benchmark:
        logs / "benchmarks/learn.tsv"
    resources:
        mem_mb=4000,
    params:
        settings=settings("learn"),
    script:
        "../scripts/learn.py"


rule baselines:
    """Score how well each candidate predicts gold, beside a constant answer."""
    input:
        clips=DEV_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("candidates"),
        learned=LEARNED_FILES,
        settings=settings_file("baselines"),
    output:
        baselines=report(update(results / "baselines.csv"), category="Tables"),
    log:
        logs / "baselines.log",
    benchmark:
        logs / "benchmarks/baselines.tsv"
    params:
        settings=settings("baselines"),
    script:
        "../scripts/baselines.py"
