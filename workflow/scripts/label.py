"""Write the page on which to label a sample with no server."""

import itertools
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.labelling.offline import MAX_PAGE_CLIPS, label_page
from referee_lab.pipeline.job import clips_in, running
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    folder, label_file = clips_in(job.input.clips), job.params.label_file
    clips = list(itertools.islice(folder, MAX_PAGE_CLIPS))
    title = f"Label {len(clips):,} clips"
    write_text(
        job.output.page, label_page(title, "labels.csv", job.params.question, clips, folder, label_file)
    )
    then = f"save its download as {label_file}" if label_file else "point `labels` at its download"
    events.next_step(
        f"label the clips in {job.results / 'label.html'}, {then}, and run `referee-lab run`. "
        "`referee-lab label` plays them as video instead, and saves as you go."
    )
