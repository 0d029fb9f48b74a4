"""Derive gold from the referee's repeats."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.family.gold import GOLD_COLUMNS, check_losses, derive_gold, lost_clips
from referee_lab.files import write_csv
from referee_lab.pipeline.findings import referee_runs
from referee_lab.pipeline.job import log, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    runs = referee_runs(job)
    gold, lost = derive_gold(runs), lost_clips(runs)
    check_losses(lost, len(gold) + len(lost), job.study.referee.max_lost)
    write_csv(Path(snakemake.output[0]), GOLD_COLUMNS, gold)
    hard = sum(row["gold"] == "hard" for row in gold)
    log.info("Gold: %d easy, %d hard, and %d clips lost to failed calls.", len(gold) - hard, hard, len(lost))
