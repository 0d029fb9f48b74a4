"""Verify the results, and pack those that are current."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.messages import events
from referee_lab.pipeline.job import unrecorded
from referee_lab.pipeline.lineage import RecordedResults
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.provenance.archive import archive_results
from referee_lab.provenance.seal import seal_results
from referee_lab.provenance.verify import verify

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "archive") as job:
    recorded = RecordedResults(job.records)
    recorded.require_sealable()
    sealed_state = SettingsFile(job.paths, "seal").read().get("results")
    if recorded.state() != sealed_state:  # Another target of this run has written since the seal.
        seal_results(job.paths, job.cache, job.params.config, recorded.lineage())
    if not (verification := verify(job.results.root)).ok:
        raise UserError(verification.describe(job.results.root))
    archive = archive_results(
        job.paths, job.cache, job.workspace.archives, job.params.config, recorded.lineage()
    )
    events.finding(f"The archive is {archive}.")
    events.next_step(f"`referee-lab verify {archive}` checks it anywhere.")
    events.emit("done")
