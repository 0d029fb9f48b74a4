"""The two stages that turn footage into clips. The study, `label`, `route` and `audit` each have a pair."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab import events
from referee_lab.config import Clips, Dataset, Study
from referee_lab.errors import UserError
from referee_lab.footage.clips import extract as drawing
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.selections import Selection
from referee_lab.pipeline.stage import Batch, Batches, Job, Limits, Stage, Start, stage
from referee_lab.storage.files import require_disk

_CLIPS_PER_BATCH = 1000
_MOST_BATCHES = 32
_UNKNOWN_SIZE_BATCHES = 4
# A keyframe of a few hundred pixels, once in the working files and once in each eval.
_BYTES_PER_KEYFRAME = 3 * 8000


@dataclass(frozen=True)
class FootageSettings:
    footage: drawing.Footage
    label_file: Path | None
    ours: list[Path] = field(compare=False)
    """Folders that hold no footage, even if they lie among it."""
    wanted: bool = True

    @property
    def expected_clips(self) -> int | None:
        return self.footage.selection.expected_clips(self.footage.clips)


def footage_settings(
    study: Study, dataset: Dataset, clips: Clips, selection: Selection, label_file: Path | None = None
) -> FootageSettings:
    ours = [study.results, study.export.path, study.cache, study.audits_folder]
    return FootageSettings(drawing.Footage(dataset, clips, selection, study.cache), label_file, ours)


def cpu_batches(clips: int | None, limits: Limits) -> list[Batch]:
    count = min(_MOST_BATCHES, math.ceil(clips / _CLIPS_PER_BATCH)) if clips else _UNKNOWN_SIZE_BATCHES
    return [Batch(number, limits.batches or count) for number in range(limits.batches or count)]


def _users_files(settings: FootageSettings) -> list[Path]:
    return [
        *drawing.footage_files(settings.footage.dataset, settings.ours),
        *filter(None, [settings.label_file]),
    ]


def _is_wanted(settings: FootageSettings) -> bool:
    return settings.wanted


def _check(settings: FootageSettings, start: Start) -> None:
    if settings.label_file and not settings.label_file.exists():
        raise UserError(
            f"{settings.label_file}: there is no such label file. Check the path, which starts at "
            f"{Path.cwd()}. If you have no labels yet, "
            "`referee-lab label` opens an app in which to make them, and `referee-lab run label` a page."
        )
    keyframes = (settings.expected_clips or 0) * settings.footage.clips.keyframes
    require_disk(start.paths.work, keyframes * _BYTES_PER_KEYFRAME)


def footage_stages(
    fetch_name: str,
    keyframes_name: str,
    reads: Callable[[Study], FootageSettings],
) -> tuple[Stage[FootageSettings], Stage[FootageSettings]]:
    @stage(reads, watches=_users_files, needed=_is_wanted, check=_check, name=fetch_name)
    def fetch(job: Job, settings: FootageSettings) -> None:
        drawing.fetch(settings.footage, job.folder)

    def cut(job: Job, settings: FootageSettings, batch: Batch, part: Path) -> None:
        drawing.cut_batch(settings.footage, job.folder_of(fetch), batch.number, batch.of, part)

    batches = Batches("clips", lambda settings, limits: cpu_batches(settings.expected_clips, limits), cut)

    @stage(
        reads, after=[fetch], watches=_users_files, needed=_is_wanted, batches=batches, name=keyframes_name
    )
    def keyframes(job: Job, settings: FootageSettings) -> None:
        drawing.gather_clips(settings.footage, job.folder_of(fetch), job.parts, job.folder)
        events.summary(f"{len(ClipFolder(job.folder)):,} clips")

    return fetch, keyframes
