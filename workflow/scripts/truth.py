"""Collect the labelling models' replies, and give each clip its answer."""

from typing import TYPE_CHECKING

from referee_lab.family.design import Omission
from referee_lab.family.truth import label_with
from referee_lab.pipeline.job import clips_in, running
from referee_lab.questions.collect import collect_replies
from referee_lab.questions.runs import read_runs
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    asking = job.params.asking
    job.retry = collect_replies(asking.queries, job.input.batches, job.staged, job.name, asking.tolerance)
    for query in asking.queries:
        table, runs = job.paths.clips(query.footage), read_runs(job.staged.runs(query.task, query.model))
        labelled, omitted = label_with(runs, clips_in(table), asking.tolerance.max_lost)
        clips_in(table.with_name("labelled.jsonl")).write_table(labelled)
        write_records(table.with_name("unlabelled.csv"), Omission, omitted)
