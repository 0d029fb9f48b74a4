# Reads gold.csv, the models' replies and the training split.
# Writes learned/, scores.csv, baselines.csv and transfer.csv.

from referee_lab.config import file_name
from referee_lab.pipeline.settings.bench import learned_names
from referee_lab.storage.paths import learned_files

LEARNED_FILES = [results / name for name in learned_files(learned_names(study))]
FUNCTIONS = [file_name(candidate.name) for candidate in study.all_candidates if candidate.function]
TRANSFER = [results / "transfer.csv"] if study.train and len(study.referees) > 1 else []


rule embed_splits:
    """Run the image encoder on one batch of both splits' clips, into the cache."""
    input:
        clips=LABELLED_CLIPS,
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
    """Fit each pair's router on train alone, and keep its weights with the scored clips' features."""
    input:
        batches=with_plain_errors(embedded_splits),
        clips=LABELLED_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("referee"),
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


rule function:
    """Call a user's function for each question and referee."""
    input:
        clips=LABELLED_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("referee"),
        settings=settings_file("function", "{candidate}"),
    output:
        scores=work / "functions/{candidate}.jsonl",
    log:
        logs / "function.{candidate}.log",
    benchmark:
        logs / "benchmarks/function.{candidate}.tsv"
    params:
        settings=settings("function", "{candidate}"),
    script:
        "../scripts/function.py"


rule baselines:
    """Gather the scores of every candidate and router, and measure how well each candidate predicts gold."""
    input:
        clips=DEV_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("referee", "candidates"),
        learned=LEARNED_FILES,
        functions=[work / f"functions/{name}.jsonl" for name in FUNCTIONS],
        batches=embed_batches(*(table.parent.name for table in DEV_CLIPS)),
        settings=settings_file("baselines"),
    output:
        scores=update(results / "scores.csv"),
        baselines=report(update(results / "baselines.csv"), category="Tables"),
        transfer=[report(update(file), category="Tables") for file in TRANSFER],
    log:
        logs / "baselines.log",
    benchmark:
        logs / "benchmarks/baselines.tsv"
    params:
        settings=settings("baselines"),
    script:
        "../scripts/baselines.py"
