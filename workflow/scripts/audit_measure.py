"""Give each of one camera's clips its value for every measured check."""

from typing import TYPE_CHECKING

from referee_lab.audit.readings import save_arrays
from referee_lab.footage.quality.faults import Inspection
from referee_lab.footage.quality.measure import measure
from referee_lab.pipeline.job import clips_in, running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips, inspection = clips_in(job.input.clips), Inspection.load(job.input.inspection)
    values = measure(job.params.checks, clips, job.params.dataset, job.cache, inspection)
    save_arrays(job.output.measures, values)
