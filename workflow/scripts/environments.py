"""Write the two evals and the study's record."""

from typing import TYPE_CHECKING

from referee_lab.family.environments import write_environments
from referee_lab.files import write_csv, write_json
from referee_lab.pipeline.findings import LEFT_OUT_COLUMNS, gather_findings, left_out
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    findings = gather_findings(job)
    write_environments(job.results / "environments", findings, job.clips)
    write_csv(job.results / "left_out.csv", LEFT_OUT_COLUMNS, left_out(job, findings))
    write_json(job.results / "study.json", findings.study)
