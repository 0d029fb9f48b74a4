# Reads results/runs/. Writes gold.csv, baselines.csv, study.json, left_out.csv and environments/.

MANIFESTS = [f"assets/{split}/manifest.jsonl" for split in (["dev", "train"] if study.train else ["dev"])]
EVAL_FILES = [
    results / "environments" / task / name
    for task in (QUESTION, ROUTER)
    for name in ("README.md", "ATTRIBUTION.md", "pyproject.toml", *MANIFESTS)
]


rule gold:
    """Call a clip easy where every repeat of the referee was right, and hard otherwise."""
    input:
        guard("gold"),
        runs=results / "runs" / QUESTION / f"{REFEREE}.jsonl",
    output:
        gold=report(update(results / "gold.csv"), category="Tables"),
    log:
        logs / "gold.log",
    benchmark:
        logs / "benchmarks/gold.tsv"
    params:
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/gold.py"


rule baselines:
    """Score how well each candidate predicts gold, beside a constant answer."""
    input:
        guard("baselines"),
        clips=LABELLED_CLIPS,
        gold=results / "gold.csv",
        replies=replies_of("candidates"),
        learned=LEARNED_FILES,
    output:
        baselines=report(update(results / "baselines.csv"), category="Tables"),
    log:
        logs / "baselines.log",
    benchmark:
        logs / "benchmarks/baselines.tsv"
    params:
        candidates=setting(candidates),
        precision=study.precision,
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/baselines.py"


rule environments:
    """Write the two evals as installable folders, and give the study its content id."""
    input:
        guard("environments"),
        clips=LABELLED_CLIPS,
        footage=work / "footage/study/footage.json",
        unlabelled=UNLABELLED_CLIPS,
        train=[TRAIN_CLIPS, work / "footage/train/footage.json"] if study.train else [],
        replies=replies_of("truth", "referee", "candidates", "train_truth", "train_referee"),
        learned=LEARNED_FILES,
        gold=results / "gold.csv",
        baselines=results / "baselines.csv",
    output:
        study=update(results / "study.json"),
        left_out=report(update(results / "left_out.csv"), category="Tables"),
        evals=[update(file) for file in EVAL_FILES],
        shards=work / "shard_hashes.json",
    log:
        logs / "environments.log",
    benchmark:
        logs / "benchmarks/environments.tsv"
    params:
        design=setting(design),
        code=code_hash("family"),
        workspace=workspace,
    script:
        "../scripts/environments.py"
