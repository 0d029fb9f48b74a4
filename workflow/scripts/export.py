"""Write the episodes that passed as a LeRobot dataset: whole, trimmed or split."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.export.dataset import export_episodes
from referee_lab.footage.export.folder import RECORD
from referee_lab.messages import events
from referee_lab.pipeline.job import running
from referee_lab.storage.files import read_json

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    export = job.params.export
    if not (parts := [(name, frames and range(*frames)) for name, frames in read_json(job.input.passed)]):
        advice = "Change or skip the checks that fail them" if export.audit else "Settle any escalated clips"
        raise UserError(
            f"no episode passes, so there is nothing to export: see {job.results / 'failed_episodes.csv'}. "
            f"{advice}, or lower export.min_share."
        )
    source = open_source(job.params.footage.dataset, job.cache)
    exported = export_episodes(source, parts, export.path, export.drop)
    job.also_wrote += [export.path, export.path / RECORD]
    events.finding("\n".join(exported.lines(export.path)))
