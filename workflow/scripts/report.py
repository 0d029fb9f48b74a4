"""Write the study's report."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.validation.folders import open_pairs
from referee_lab.pipeline.job import running
from referee_lab.report.study.page import report_page
from referee_lab.routing.comparison import Comparison
from referee_lab.storage.files import read_json, write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    evals = next(pair for pair in open_pairs(job.results.root) if pair.key == job.params.pair.key)
    validation = read_json(job.input.validation)
    page = report_page(
        job.results, evals, validation, Comparison.load(job.input.comparison), job.params.models
    )
    write_text(job.output.page, page.html)
    events.finding(f"{page.lead}\nThe report is {job.results / 'report.html'}.")
