"""Exports episodes: plans, writes beside the destination, checks against the source, and then replaces."""

import logging
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import av

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import LocalSource, Source
from referee_lab.footage.export.folder import RECORD, check_destination, write_record
from referee_lab.footage.export.plain_videos import encode_as_dataset
from referee_lab.footage.export.plan import Plan, plan_export
from referee_lab.footage.export.verify import differences
from referee_lab.footage.export.write import write_dataset
from referee_lab.storage.files import require_disk
from referee_lab.storage.hub import call_hub

log = logging.getLogger(__name__)
_SHOWN = 3
Reasons = dict[int | str, str]


def whole_dataset(source: Source, cache: Path) -> Path:
    """Return the folder with every camera and table, after downloading them if they are on the Hub."""
    if source.root:
        return source.root
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {
        "repo_type": "dataset",
        "revision": source.commit,
        "cache_dir": cache / "snapshots",
    }
    files: Any = call_hub(source.name, lambda: snapshot_download(source.name, dry_run=True, **options))
    size = sum(file.file_size for file in files if file.will_download)
    log.info("%s: this needs the whole dataset, %.1f MB to download.", source.name, size / 1e6)
    require_disk(cache, size)
    return Path(str(call_hub(source.name, lambda: snapshot_download(source.name, **options))))


def training_command(destination: Path) -> str:
    """Return the start of the command that trains on an export."""
    folder = destination.resolve()
    return shlex.join(["lerobot-train", f"--dataset.repo_id=local/{folder.name}", f"--dataset.root={folder}"])


def export_episodes(
    root: Path,
    episodes: Sequence[Episode],
    destination: Path,
    cache: Path,
    spans: Mapping[int | str, range] | None = None,
    drop: Sequence[str] = (),
) -> None:
    """Write episodes of the footage at `root` as a LeRobot v3.0 dataset.

    An episode in `spans` keeps only those frames. `drop` has patterns for the columns, cameras and files
    to leave behind. The earlier export, if any, is replaced only once the new one is whole and checked.
    """
    check_destination(destination, root)
    catalogue, target = Catalogue.open(LocalSource(root, cache)), destination.resolve()
    wanted = {episode: (spans or {}).get(episode.episode) for episode in episodes}
    scratch = target.with_name(f".{target.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        export = _from_lerobot if catalogue.version else _from_plain_videos
        kept, left_out = export(catalogue, wanted, drop, scratch)
        frames = [(spans or {}).get(episode) for episode in kept]
        write_record(scratch / "export", kept, left_out, frames if spans else None)
        check_destination(destination, root)  # Hours may have passed.
        shutil.rmtree(target, ignore_errors=True)
        (scratch / "export").replace(target)
    except (ValueError, KeyError, FileNotFoundError, av.FFmpegError) as error:
        raise UserError(f"{root} could not be exported: {error}. Repair or remove what this names.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if left_out:
        first = "; ".join(f"episode {name}: {why}" for name, why in list(left_out.items())[:_SHOWN])
        log.warning(
            "The export lacks %d passing episodes (%s). See %s.", len(left_out), first, destination / RECORD
        )


def _from_lerobot(
    catalogue: Catalogue, wanted: Mapping[Episode, range | None], drop: Sequence[str], scratch: Path
) -> tuple[list[int | str], Reasons]:
    plan = plan_export(catalogue, {int(episode.episode): frames for episode, frames in wanted.items()}, drop)
    _require_some(catalogue, len(plan.episodes), plan.left_out)
    if plan.not_copied:
        log.warning(
            "%d files lie beside the dataset's own folders, first %s. They are not copied.",
            len(plan.not_copied),
            plan.not_copied[0],
        )
    _write_checked(catalogue, plan, scratch)
    return [kept.episode for kept in plan.episodes], plan.left_out


def _from_plain_videos(
    catalogue: Catalogue, wanted: Mapping[Episode, range | None], drop: Sequence[str], scratch: Path
) -> tuple[list[int | str], Reasons]:
    log.warning(
        "The export encodes every video again, as 8-bit AV1 with no sound, which loses a little detail."
    )
    videos, left_out = encode_as_dataset(catalogue.source, wanted, scratch / "encoded")
    _require_some(catalogue, len(videos), left_out)
    encoded = Catalogue.open(LocalSource(scratch / "encoded", scratch / "hashes"))
    plan = plan_export(encoded, dict.fromkeys(range(len(videos))), drop)
    left_out |= {videos[int(number)].episode: reason for number, reason in plan.left_out.items()}
    _require_some(catalogue, len(plan.episodes), left_out)
    _write_checked(encoded, plan, scratch)
    return [videos[kept.episode].episode for kept in plan.episodes], left_out


def _require_some(catalogue: Catalogue, kept: int, left_out: Reasons) -> None:
    if not kept:
        name, reason = next(iter(left_out.items()))
        raise UserError(
            f"{catalogue.source.name}: no passing episode can be exported. "
            f"Episode {name}: {reason}. Repair that."
        )


def _write_checked(catalogue: Catalogue, plan: Plan, scratch: Path) -> None:
    write_dataset(catalogue, plan, scratch / "export")
    written = Catalogue.open(LocalSource(scratch / "export", scratch / "hashes"))
    if difference := next(differences(catalogue, written, plan), None):
        raise UserError(
            f"{catalogue.source.name}: in the export, {difference} came out otherwise than in the source, so "
            "the export was not kept. If you can do without that, list it under export.drop."
        )
