"""Score the candidates against gold."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.family.baselines import BASELINE_COLUMNS, baselines_table, derive_baselines
from referee_lab.files import read_csv, write_csv
from referee_lab.pipeline.findings import candidate_runs, not_run
from referee_lab.pipeline.job import log, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gold = list(read_csv(job.results / "gold.csv"))
    episodes = {clip.id: clip.episode for clip in job.clips}
    rows = derive_baselines(candidate_runs(job), not_run(job), gold, episodes, job.study.precision)
    write_csv(Path(snakemake.output[0]), BASELINE_COLUMNS, rows)
    log.info("\n%s\n", baselines_table(rows, gold))
