"""Collect the referee's replies about an audit's clips, as an array for each check."""

from typing import TYPE_CHECKING

from referee_lab.audit.readings import Readings, save_readings
from referee_lab.pipeline.job import running
from referee_lab.questions.collect import collect_replies
from referee_lab.questions.reading import Reading
from referee_lab.questions.runs import read_runs
from referee_lab.storage.paths import Results

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    asking, replies, readings = job.params.asking, Results(job.output.readings.with_name("replies")), {}
    job.retry = collect_replies(asking.queries, job.input.batches, replies, job.name, asking.tolerance)
    for query in asking.queries:
        runs = read_runs(replies.runs(query.task, query.model))
        readings[query.task] = Readings.of(
            (Reading(run.answer, run.probabilities) for run in runs), query.answers
        )
    save_readings(job.output.readings, readings)
