"""Derive each clip's gold from the referee's repeats."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.evals import HARD
from referee_lab.family.gold import Gold, derive_gold
from referee_lab.pipeline.job import running
from referee_lab.questions.runs import read_runs
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gold = derive_gold(read_runs(job.input.runs))
    write_records(job.output.gold, Gold, gold)
    hard = sum(clip.gold == HARD for clip in gold)
    events.summary(f"{len(gold) - hard:,} easy, {hard:,} hard")
