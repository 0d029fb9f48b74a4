"""Write the study's report and its figures, and say what it found."""

from typing import TYPE_CHECKING

from referee_lab.messages import events
from referee_lab.pipeline.job import running
from referee_lab.report.study.page import study_report
from referee_lab.storage.files import read_json, write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    checks = read_json(job.input.validation)["checks"]
    report = study_report(job.results, job.params.report, job.input.summaries, checks)
    write_text(job.output.page, report.html)
    for name, text in report.figures.items():
        write_text(job.staged / name, text)
    events.finding(f"{report.findings}\nThe report is {job.results / 'report.html'}.")
    events.next_step(report.next_step)
