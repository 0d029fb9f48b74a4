"""Run the checks on whole episodes, over all of the audit's footage."""

from typing import TYPE_CHECKING

from referee_lab.footage.datasets.episodes import read_episodes
from referee_lab.messages import events
from referee_lab.messages.plurals import counted
from referee_lab.pipeline.job import running
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    fetched = {view.episode for table in job.input.episodes for view in read_episodes(table)}
    inspection = job.params.inspecting.run(fetched or None)
    write_text(job.output.inspection, inspection.model_dump_json())
    events.summary(
        f"{counted(len(inspection.contents), 'episode')}, {len(inspection.by_episode()):,} with a fault"
    )
