"""Exports episodes: plans, writes beside the destination, checks against the source, and then replaces."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import LocalSource, Source
from referee_lab.footage.export.folder import RECORD, check_destination, write_record
from referee_lab.footage.export.plain_videos import encode_as_dataset
from referee_lab.footage.export.plan import Part, Plan, plan_export
from referee_lab.footage.export.verify import differences
from referee_lab.footage.export.write import write_dataset
from referee_lab.footage.keeping.training import training_command
from referee_lab.messages.plurals import counted

log = logging.getLogger(__name__)
_SHOWN = 3
Reasons = dict[int | str, str]


@dataclass(frozen=True)
class Exported:
    """Says what an export holds, what it lacks, and what it changed in each episode of the source."""

    parts: Sequence[Part]
    left_out: Reasons
    changed: dict[int | str, list[str]]
    has_actions: bool
    longest_seconds: float

    def lines(self, destination: Path) -> Iterator[str]:
        """Say what was written and changed, and how to train on it."""
        yield f"Wrote {counted(len(self.parts), 'episode')} to {destination}."
        for change, count in Counter(change for own in self.changed.values() for change in set(own)).items():
            yield f"In {counted(count, 'episode')}, the export {change}."
        if self.has_actions:
            yield "To train on them:"
            yield f"  {training_command(str(destination), longest_seconds=self.longest_seconds)}"
        else:
            yield "It has no `action` column for lerobot-train to learn. LeRobotDataset opens it."


def export_episodes(
    source: Source, parts: Sequence[Part], destination: Path, drop: Sequence[str] = ()
) -> Exported:
    """Write parts of the source's episodes as a LeRobot v3.0 dataset, each part as an episode.

    `drop` has patterns for the columns, cameras and files to leave behind. The earlier export, if any, is
    replaced only once the new one is whole and checked.
    """
    catalogue, target = Catalogue.open(source), destination.resolve()
    scratch, earlier = (target.with_name(f".{target.name}.{word}") for word in ("partial", "earlier"))
    if earlier.exists() and not target.exists():  # A run was killed between the two renames below.
        earlier.rename(target)
    check_destination(destination, source.root)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        exported = (_from_lerobot if catalogue.version else _from_plain_videos)(
            catalogue, parts, drop, scratch
        )
        write_record(scratch / "export", exported.parts, exported.left_out, exported.changed)
        check_destination(destination, source.root)  # Hours may have passed.
        shutil.rmtree(earlier, ignore_errors=True)
        if target.exists():
            target.rename(earlier)
        (scratch / "export").rename(target)
        shutil.rmtree(earlier, ignore_errors=True)
    except (ValueError, KeyError, FileNotFoundError, av.FFmpegError) as error:
        raise UserError(
            f"{source.name} could not be exported: {error}. Repair or remove what this names."
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if left_out := exported.left_out:
        first = "; ".join(f"episode {name}: {why}" for name, why in list(left_out.items())[:_SHOWN])
        lacking = counted(len(left_out), "passing episode")
        log.warning("The export lacks %s (%s). See %s.", lacking, first, destination / RECORD)
    return exported


def _from_lerobot(
    catalogue: Catalogue, parts: Sequence[Part], drop: Sequence[str], scratch: Path
) -> Exported:
    plan = plan_export(catalogue, parts, drop)
    _require_some(catalogue, len(plan.episodes), plan.left_out)
    if plan.not_copied:
        log.warning(
            "%d files lie beside the dataset's own folders, first %s. They are not copied.",
            len(plan.not_copied),
            plan.not_copied[0],
        )
    _write_checked(catalogue, plan, scratch)
    is_cut = any(frames for _, frames in parts)
    kept: list[Part] = [(kept.episode, kept.frames if is_cut else None) for kept in plan.episodes]
    longest = max(len(kept.frames) for kept in plan.episodes) / catalogue.info["fps"]
    return Exported(kept, plan.left_out, plan.mended, "action" in plan.features, longest)


def _from_plain_videos(
    catalogue: Catalogue, parts: Sequence[Part], drop: Sequence[str], scratch: Path
) -> Exported:
    log.warning(
        "The export encodes every video again, as 8-bit AV1 with no sound, which loses a little detail."
    )
    encoded = encode_as_dataset(catalogue, parts, scratch / "encoded")
    _require_some(catalogue, len(encoded.parts), encoded.left_out)
    dataset = Catalogue.open(LocalSource(scratch / "encoded", scratch / "hashes"))
    written = _from_lerobot(dataset, [(number, None) for number in range(len(encoded.parts))], drop, scratch)
    lost = {encoded.parts[int(number)][0]: reason for number, reason in written.left_out.items()}
    kept = [encoded.parts[int(number)] for number, _ in written.parts]
    return Exported(kept, encoded.left_out | lost, encoded.changed, False, written.longest_seconds)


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
