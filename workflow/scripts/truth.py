"""Collect the labelling model's replies, and give each clip its answer."""

from typing import TYPE_CHECKING

from referee_lab.family.design import Omission
from referee_lab.family.truth import label_with
from referee_lab.footage.clips.clip import Clip
from referee_lab.pipeline.job import clips_in, running
from referee_lab.questions.collect import collect_replies
from referee_lab.questions.runs import read_runs
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    asking, labelled, omitted = job.params.asking, list[Clip](), list[Omission]()
    job.retry = collect_replies(asking.queries, job.input.batches, job.staged, job.name, asking.max_lost)
    for query in asking.queries:
        runs = read_runs(job.staged.runs(query.task, query.model))
        labelled, omitted = label_with(runs, clips_in(job.input.clips), asking.max_lost)
    clips_in(job.output.labelled).write_table(labelled)
    write_records(job.output.unlabelled, Omission, omitted)
