"""Write the pages on which to label a sample with no server."""

import itertools
from typing import TYPE_CHECKING

from referee_lab.footage.clips.label_table import LabelTable
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import LABEL_FILE
from referee_lab.labelling.offline import MAX_PAGE_CLIPS, label_page
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_in, running
from referee_lab.storage.files import write_text

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    dataset, steps = job.params.dataset, []
    for (page, question), table in zip(job.params.pages.items(), job.input.clips, strict=True):
        folder, label_file, filed = clips_in(table), job.params.label_files[question.name], LabelTable()
        clips = list(itertools.islice(folder, MAX_PAGE_CLIPS))
        if label_file:
            catalogue = Catalogue.open(open_source(dataset, job.cache))
            filed = LabelTable.read(
                label_file, catalogue, dataset.camera, QuestionId.of(question), clips, LABEL_FILE
            )
        title, download = (
            f"Label {len(clips):,} clips",
            page.replace("label", "labels", 1).replace(".html", ".csv"),
        )
        write_text(job.staged / page, label_page(title, download, question, clips, folder, filed))
        then = f"save its download as {label_file.file}" if label_file else "point `labels` at its download"
        steps.append(f"label the clips in {job.results / page}, {then}")
    events.next_step(
        f"{'; '.join(steps)}, and run `referee-lab run`. "
        "`referee-lab label` plays them as video instead, and saves as you go."
    )
