# Reads other episodes than the scored clips come from. Writes their runs/, and results/learned/.
# These rules run only with `train` in the config.

DISTINCT_TRAIN_CLIPS = work / "footage/train/distinct.jsonl"
IS_LABELLED_BY_MODEL = study.train and study.for_training().labeller
TRAIN_CLIPS = work / "footage/train/labelled.jsonl" if IS_LABELLED_BY_MODEL else DISTINCT_TRAIN_CLIPS
LEARNED_FILES = [results / name for name in learned_files(study.learned_candidates)]

ASKED_ABOUT["train_truth"] = {"clips": DISTINCT_TRAIN_CLIPS}
ASKED_ABOUT["train_referee"] = {"clips": TRAIN_CLIPS}
if study.train:  # So that a split that is of no use is refused before anything is spent.
    ASKED_ABOUT["truth"]["after"] = DISTINCT_TRAIN_CLIPS
    ASKED_ABOUT["referee"]["after"] = TRAIN_CLIPS


rule train_clips:
    """Leave out the training clips that share an episode, a video or a frame with the scored ones."""
    input:
        guard("train_clips"),
        dev=clips_of("study"),
        dev_episodes=work / "footage/study/episodes.jsonl",
        train=clips_of("train"),
        train_episodes=work / "footage/train/episodes.jsonl",
    output:
        clips=DISTINCT_TRAIN_CLIPS,
    log:
        logs / "train_clips.log",
    benchmark:
        logs / "benchmarks/train_clips.tsv"
    params:
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/train_clips.py"


# Label the training clips with a stronger model's answers.
use rule truth as train_truth with:
    input:
        guard("train_truth"),
        batches=ask_batches("train_truth"),
        clips=DISTINCT_TRAIN_CLIPS if study.train else [],
    output:
        replies=[update(file) for file in replies_of("train_truth")],
        done=touch(work / "asked/train_truth"),
        labelled=work / "footage/train/labelled.jsonl",
        unlabelled=work / "footage/train/unlabelled.csv",
    log:
        logs / "train_truth.log",
    benchmark:
        logs / "benchmarks/train_truth.tsv"
    params:
        asking=setting(asking, "train_truth"),
        weights=fingerprint(asking, "train_truth"),
        code=code_hash("family"),
        workspace=workspace,


# Collect the referee's repeats for the training clips.
use rule referee as train_referee with:
    input:
        guard("train_referee"),
        batches=ask_batches("train_referee"),
        clips=TRAIN_CLIPS if study.train else [],
    output:
        replies=[update(file) for file in replies_of("train_referee")],
        done=touch(work / "asked/train_referee"),
    log:
        logs / "train_referee.log",
    benchmark:
        logs / "benchmarks/train_referee.tsv"
    params:
        asking=setting(asking, "train_referee"),
        weights=fingerprint(asking, "train_referee"),
        code=code_hash("questions"),
        workspace=workspace,


rule embed_splits:
    """Run the image encoder on one batch of both splits' clips, into the cache."""
    input:
        guard("embed_splits.{batch}"),
        clips=[TRAIN_CLIPS, LABELLED_CLIPS],
    output:
        precision=temp(work / "parts/embed_splits/{batch}"),
    log:
        logs / "embed_splits.{batch}.log",
    benchmark:
        logs / "benchmarks/embed_splits.{batch}.tsv"
    threads: 4
    resources:
        gpu=lambda wildcards: picked(learning_features).gpus(GPUS),
        mem_mb=3000,
    params:
        embedding=setting(learning_features),
        code=code_hash("models"),
        workspace=workspace,
    script:
        "../scripts/embed_splits.py"


rule learn:
    """Fit the learned candidate on train alone, and keep its weights with the scored clips' features."""
    input:
        guard("learn"),
        batches=[
            work / "parts/embed_splits" / batch for batch in (batches_of("train") if LEARNED_FILES else [])
        ],
        train=TRAIN_CLIPS if LEARNED_FILES else [],
        replies=replies_of("train_referee") if LEARNED_FILES else [],
        dev=LABELLED_CLIPS,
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
        names=setting(lambda study: study.learned_candidates),
        referee=setting(train_design),
        embedding=setting(learning_features),
        encoder=fingerprint(learning_features),
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/learn.py"
