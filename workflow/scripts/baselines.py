"""Score each candidate against gold."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.baselines import Baseline, baselines_table, derive_baselines
from referee_lab.family.gold import gold_answers, gold_by_pair
from referee_lab.family.learned import learned_runs
from referee_lab.pipeline.job import clips_by_name, running
from referee_lab.pipeline.settings.footage import sample_footage
from referee_lab.questions.runs import not_run, runs_by_model
from referee_lab.storage.records import write_by_pair

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    all_gold, folders, rows = gold_by_pair(job.input.gold), clips_by_name(job.input.clips), {}
    for pair, prompted in zip(job.params.pairs, job.params.prompted, strict=True):
        if gold := all_gold.get(pair.key):
            episodes = {clip.id: clip.episode for clip in folders[sample_footage(pair.question)]}
            runs = runs_by_model(job.results, prompted)
            runs |= {name: learned_runs(job.results, name, gold_answers(gold)) for name in job.params.learned}
            runs = {name: runs[name] for name in job.params.names if name in runs}
            absent, precision = not_run(job.results, prompted), job.params.precision
            rows[pair.key] = derive_baselines(runs, absent, gold, episodes, precision, job.params.learned)
            events.finding(baselines_table(rows[pair.key], gold))
    write_by_pair(job.output.baselines, Baseline, rows)
