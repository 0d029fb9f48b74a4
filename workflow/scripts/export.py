"""Write the episodes that passed as a LeRobot dataset, whole or trimmed."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.audit.results.export_check import unconfirmed_line
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import read_episodes
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.export.dataset import export_episodes, training_command, whole_dataset
from referee_lab.footage.export.folder import RECORD
from referee_lab.pipeline.job import running
from referee_lab.plurals import counted
from referee_lab.storage.files import read_json

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    export, passed = job.params.export, read_json(job.input.passed)
    if not passed:
        raise UserError(
            f"no episode passes, so there is nothing to export: see {job.results / 'failed_episodes.csv'}. "
            "Settle any escalated clips with `escalate_to` or export.reviewed, or lower export.min_share."
        )
    episodes = [episode for episode in read_episodes(job.input.episodes) if str(episode.episode) in passed]
    spans = {}
    for episode in episodes if export.trim else []:
        first, last = passed[str(episode.episode)]
        spans[episode.episode] = range(first, last + 1)
    root = whole_dataset(open_source(job.params.footage.footage.dataset, job.cache), job.cache)
    export_episodes(root, episodes, export.path, job.cache, spans, export.drop)
    job.also_wrote += [export.path, export.path / RECORD]
    if export.audit and (line := unconfirmed_line(job.params.audits / export.audit, export.trim)):
        events.finding(line)
    written = counted(len(read_json(export.path / RECORD)["source_episodes"]), "episode")
    events.finding(
        f"Wrote {written} to {export.path}. To train on them, add your policy to:\n  "
        f"{training_command(export.path)}"
    )
