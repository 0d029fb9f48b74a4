"""Score each candidate against gold."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.baselines import Baseline, baselines_table, derive_baselines
from referee_lab.family.findings import candidate_runs
from referee_lab.family.gold import gold_answers, read_gold
from referee_lab.pipeline.job import clips_in, running
from referee_lab.questions.runs import not_run
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gold, candidates = read_gold(job.input.gold), job.params.candidates
    episodes = {clip.id: clip.episode for clip in clips_in(job.input.clips)}
    runs = candidate_runs(job.results, candidates, gold_answers(gold))
    absent = not_run(job.results, candidates.prompted)
    baselines = derive_baselines(runs, absent, gold, episodes, job.params.precision, candidates.learned)
    write_records(job.output.baselines, Baseline, baselines)
    events.finding(baselines_table(baselines, gold))
