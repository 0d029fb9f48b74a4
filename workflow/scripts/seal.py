"""Describe and hash the results."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.pipeline.job import unrecorded
from referee_lab.pipeline.records import Records
from referee_lab.pipeline.sealing import renew_seal

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "seal") as job:
    renew_seal(job.params.study, Records(job.paths, job.cache), job.params.current)
    if not job.params.study.audit:
        events.next_step("`referee-lab run archive` packs the study into one file.")
    events.emit("done")
