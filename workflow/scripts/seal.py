"""Describe and hash the results."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.messages import events
from referee_lab.pipeline.job import unrecorded
from referee_lab.pipeline.lineage import RecordedResults
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.seal import seal_results
from referee_lab.provenance.seal_record import in_brief

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

settings_file = SettingsFile(snakemake.params.settings.workspace.paths, "seal")
with unrecorded(snakemake, "seal") as job:
    settings_file.ask_to_run_again()
    ownership = Ownership(job.paths)
    ownership.require_free(map(Path, snakemake.output))
    for rule in job.params.unneeded:
        ownership.withdraw(rule)
    recorded = RecordedResults(job.records)
    recorded.require_sealable()
    sealed = seal_results(job.paths, job.cache, job.params.config, recorded.lineage())
    settings_file.ask_to_run_again(False)
    settings_file.write(job.settings.stated | {"results": recorded.state()})
    job.records.hashes.save()
    if sealed.outdated:
        kept = "and kept until their targets run again"
        old = in_brief(sealed.outdated)
        events.log.warning(
            "Outdated in %s, %s: %s. They are not archived or exported.", job.results.root, kept, old
        )
    if sealed.not_ours:
        theirs = in_brief(sealed.not_ours)
        events.log.warning("Not ours, so left alone and not sealed in %s: %s.", job.results.root, theirs)
    events.emit("done")
