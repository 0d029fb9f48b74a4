"""The stages that make the labelling page."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab import events
from referee_lab.config import Question, Study
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.selections import RandomSample
from referee_lab.pipeline.stage import Job, stage
from referee_lab.pipeline.stages.footage import footage_settings, footage_stages
from referee_lab.storage.files import write_text

_, label_keyframes = footage_stages(
    "label_fetch", "label_keyframes", lambda s: footage_settings(s, s.dataset, s.clips, RandomSample())
)


@dataclass(frozen=True)
class LabelSettings:
    question: Question
    label_file: Path | None = field(compare=False)

    @property
    def labels_so_far(self) -> list[Path]:
        return [self.label_file] if self.label_file and self.label_file.exists() else []


def _settings(study: Study) -> LabelSettings:
    return LabelSettings(study.question, study.labels if isinstance(study.labels, Path) else None)


@stage(
    _settings, after=[label_keyframes], writes=["label.html"], watches=lambda settings: settings.labels_so_far
)
def label(job: Job, settings: LabelSettings) -> None:
    from referee_lab.labelling.offline import MAX_PAGE_CLIPS, label_page

    folder = ClipFolder(job.folder_of(label_keyframes))
    clips = list(itertools.islice(folder, MAX_PAGE_CLIPS))
    title = f"Label {len(clips):,} clips"
    page = label_page(title, "labels.csv", settings.question, clips, folder, settings.label_file)
    write_text(job.out / "label.html", page)
    then = (
        f"save its download as {settings.label_file}"
        if settings.label_file
        else "point `labels` at its download"
    )
    events.next_step(
        f"label the clips in {job.results / 'label.html'}, {then}, and run `referee-lab run`. "
        "`referee-lab label` plays them as video instead, and saves as you go."
    )
