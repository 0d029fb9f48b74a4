"""Write the episodes that passed as a LeRobot dataset."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import read_episodes
from referee_lab.footage.datasets.export import export_episodes, whole_dataset
from referee_lab.footage.datasets.export_folder import RECORD
from referee_lab.footage.datasets.sources import open_source
from referee_lab.pipeline.job import running
from referee_lab.storage.files import read_json

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    destination, passed = job.params.export.path, set(read_json(job.input.passed))
    if not passed:
        raise UserError(
            f"no episode passes, so there is nothing to export: see {job.results / 'failed_episodes.csv'}. "
            "Settle escalated clips with `escalate_to` or export.reviewed, or lower export.min_share."
        )
    episodes = [episode for episode in read_episodes(job.input.episodes) if str(episode.episode) in passed]
    root = whole_dataset(open_source(job.params.footage.footage.dataset, job.cache), job.cache)
    export_episodes(root, episodes, destination, job.cache)
    job.also_wrote += [destination, destination / RECORD]
    events.finding(
        f"Wrote {len(read_json(destination / RECORD)['source_episodes']):,} episodes to {destination}."
    )
