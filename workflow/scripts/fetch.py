"""List the episodes, read the label files, and download what is wanted whole."""

from typing import TYPE_CHECKING

from referee_lab.footage.clips.extract import fetch
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    for footage in (its.footage for its in job.params.sets):  # All of them, before any download.
        footage.selection.check(Catalogue.open(open_source(footage.dataset, job.cache)))
    for its in job.params.sets:
        fetch(its.footage, job.paths.clips(its.name).parent)
