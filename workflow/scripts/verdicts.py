"""Say which episodes an export holds, by `route`'s decisions or by an audit's."""

from typing import TYPE_CHECKING

from referee_lab.footage.keeping.listing import FailedEpisode, episodes_that_pass
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_in, running
from referee_lab.storage.files import write_json
from referee_lab.storage.records import write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips = next(map(clips_in, job.input.clips), None)
    listing, in_spans = job.params.decider.listing(clips, job.input.decisions), job.params.in_spans
    parts, failed = list(listing.exported(in_spans)), list(listing.failed(in_spans))
    write_records(job.output.failed, FailedEpisode, failed)
    write_json(job.output.passed, [[name, frames and [frames.start, frames.stop]] for name, frames in parts])
    line = f"For an export, {episodes_that_pass(len(listing.outcomes) - len(failed), len(listing.outcomes))}."
    events.finding(
        f"{line} {job.results / 'failed_episodes.csv'} says why the others fail." if failed else line
    )
