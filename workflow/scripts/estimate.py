"""Count and price the calls that are not yet cached."""

from typing import TYPE_CHECKING

from referee_lab.messages import events
from referee_lab.pipeline.job import clips_by_name, unrecorded
from referee_lab.report.estimate import estimate_lines

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, "estimate") as job:
    planned = job.params.planned
    folders = clips_by_name(job.input.clips)
    events.finding("\n".join(estimate_lines(planned, folders)))
    cap = "set `max_cost` to cap what is spent, and " if planned.asks_a_model else ""
    events.next_step(f"{cap}run `referee-lab run`.")
    events.emit("done")
