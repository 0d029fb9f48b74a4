"""The stages that need lerobot: the export, and the comparison with its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab import events
from referee_lab.config import Dataset, Study, local_folder
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.datasets.episodes import read_episodes
from referee_lab.footage.datasets.sources import open_source
from referee_lab.pipeline.stage import Job, Stage, Start, stage
from referee_lab.pipeline.stages import family
from referee_lab.pipeline.stages.footage import FootageSettings
from referee_lab.pipeline.stages.pool import audit_fetch, audit_keyframes
from referee_lab.pipeline.stages.route import route_fetch, route_keyframes, routed_dataset
from referee_lab.pipeline.stages.verdicts import PASSED, verdicts
from referee_lab.storage.files import files_under, read_json


@dataclass(frozen=True)
class ExportSettings:
    dataset: Dataset
    path: Path
    follows_audit: bool
    cache: Path = field(compare=False)
    ours: Sequence[Path] = field(compare=False)


def _export_settings(study: Study) -> ExportSettings:
    ours = [study.results, study.export.path, study.cache]
    follows_audit = study.export.audit is not None
    dataset = study.dataset if follows_audit else routed_dataset(study)
    return ExportSettings(dataset, study.export.path, follows_audit, study.cache, ours)


def _footage_stages(settings: ExportSettings) -> list[Stage[FootageSettings]]:
    return [audit_fetch, audit_keyframes] if settings.follows_audit else [route_fetch, route_keyframes]


def _whole_source(settings: ExportSettings) -> list[Path]:
    """An export copies the tables and every camera, which no earlier stage reads."""
    folder = local_folder(settings.dataset.source)
    names = files_under(folder, [path.resolve() for path in settings.ours]) if folder else []
    return [folder / name for name in names if folder and name.startswith(("meta/", "data/", "videos/"))]


def _check_export(settings: ExportSettings, _: Start) -> None:
    from referee_lab.footage.datasets.export import require_lerobot
    from referee_lab.footage.datasets.export_folder import check_destination

    check_destination(settings.path, local_folder(settings.dataset.source) or settings.cache)
    require_lerobot("`verdicts` lists the episodes that fail without it, but `export`")


@stage(
    _export_settings,
    after=lambda settings: [*_footage_stages(settings), verdicts],
    watches=_whole_source,
    check=_check_export,
)
def export(job: Job, settings: ExportSettings) -> None:
    from referee_lab.footage.datasets.export import export_episodes, whole_dataset
    from referee_lab.footage.datasets.export_folder import RECORD

    if not (passed := set(read_json(job.folder_of(verdicts) / PASSED))):
        raise UserError(
            f"no episode passes, so there is nothing to export: see {job.results / 'failed_episodes.csv'}. "
            "Settle escalated clips with `escalate_to` or export.reviewed, or lower export.min_share."
        )
    listed = read_episodes(job.folder_of(_footage_stages(settings)[0]) / "episodes.jsonl")
    episodes = [episode for episode in listed if str(episode.episode) in passed]
    root = whole_dataset(open_source(settings.dataset, settings.cache), settings.cache)
    export_episodes(root, episodes, settings.path, settings.cache)
    job.elsewhere += [settings.path, settings.path / RECORD]
    written = read_json(settings.path / RECORD)["source_episodes"]
    events.finding(f"Wrote {len(written):,} episodes to {settings.path}.")


def _require_lerobot(*_: object) -> None:
    from referee_lab.footage.datasets.export import require_lerobot

    require_lerobot("check_frames")


@stage(family.study_footage, after=[family.keyframes], check=_require_lerobot)
def check_frames(job: Job, settings: FootageSettings) -> None:
    from referee_lab.footage.datasets.export import open_with_lerobot, whole_dataset
    from referee_lab.footage.datasets.lerobot_check import mismatches

    footage, folder = settings.footage, ClipFolder(job.folder_of(family.keyframes))
    root = whole_dataset(open_source(footage.dataset, footage.cache), footage.cache)
    if wrong := list(mismatches(open_with_lerobot(root), folder, footage.clips.max_side)):
        raise UserError(
            f"{len(wrong)} keyframes differ from lerobot's, first {wrong[0]}. Try the other dataset.decoder."
        )
    events.finding(f"The keyframes of all {len(folder):,} clips match what LeRobotDataset returns.")
