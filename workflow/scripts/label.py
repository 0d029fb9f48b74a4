"""Write the labelling page."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.files import write_text
from referee_lab.pipeline.job import log, running
from referee_lab.report.label_page import MAX_PAGE_CLIPS, label_page

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips = list(job.clips)[:MAX_PAGE_CLIPS]
    page = Path(snakemake.output[0])
    write_text(
        page, label_page(f"Label {len(clips):,} clips", "labels.csv", job.study.question, clips, job.clips)
    )
    if isinstance(job.study.labels, Path):
        log.info("Label the clips in %s, and save its download as %s.", page, job.study.labels)
    else:
        log.info("Label the clips in %s, and point `labels` in the config at its download.", page)
