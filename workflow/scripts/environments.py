"""Write the two evals, study.json and the list of what was left out."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.design import Omission
from referee_lab.family.findings import gather_findings, omissions
from referee_lab.family.packaging import write_environments
from referee_lab.pipeline.job import clips_in, running
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips = clips_in(job.input.clips)
    train = clips_in(job.input.train[0]) if job.input.train else None
    findings = gather_findings(job.results, job.params.design, clips, train)
    write_environments(job.staged / "environments", findings)
    unlabelled = [row for table in job.input.unlabelled for row in read_records(table, Omission)]
    write_records(job.output.left_out, Omission, omissions(clips.summary, unlabelled, findings.dev))
    write_json(job.output.study, findings.study)
    write_json(
        job.output.shards, {clip.source_file: clip.source_hash for clip in findings.dev.clips.values()}
    )
    events.summary(f"study {findings.study['content_id']}")
