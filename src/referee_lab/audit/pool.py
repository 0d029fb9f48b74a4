"""The clips of an audit's checks, with their readings and features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.items import Items, applies
from referee_lab.audit.learning.pca import Components
from referee_lab.audit.readings import Readings
from referee_lab.config import Check
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.stored import StoredClips, in_memory


@dataclass(frozen=True)
class CheckPool:
    check: Check
    files: CheckInput
    folder: ClipFolder
    all_clips: StoredClips
    clips: StoredClips
    """Those that the check applies to. A position is a place among them."""
    rows: NDArray[np.intp]
    """Their places among `all_clips`."""
    items: Items

    @cached_property
    def readings(self) -> Readings | None:
        if self.files.readings is None:
            return None
        readings = Readings.load(self.files.readings)
        _require_rows(self.files.readings, len(readings.answers), len(self.clips))
        return readings

    @cached_property
    def components(self) -> Components | None:
        if self.files.features is None:
            return None
        components = Components(self.files.features)
        _require_rows(self.files.features, components.clips, len(self.all_clips))
        return components


def _require_rows(path: Path, rows: int, clips: int) -> None:
    if rows != clips:
        raise UserError(f"{path} has {rows:,} rows for {clips:,} clips. Run the `audit` target again.")


def load_material(given: AuditInput) -> dict[str, CheckPool]:
    """Checks that have a folder in common share what is known of its clips."""
    material: dict[str, CheckPool] = {}
    for path in {files.clips for files in given.checks.values()}:
        checks = [check for check in given.settings.checks if given.checks[check.name].clips == path]
        material |= {one.check.name: one for one in _from_folder(ClipFolder(path), checks, given)}
    return {check.name: material[check.name] for check in given.settings.checks}


def _from_folder(folder: ClipFolder, checks: Sequence[Check], given: AuditInput) -> Iterator[CheckPool]:
    listed, stored = in_memory(folder), StoredClips.of(folder)
    shared: dict[bool, tuple[StoredClips, NDArray[np.intp], Items]] = {}
    for check in checks:
        if check.needs_task not in shared:
            rows = np.flatnonzero([applies(check, clip) for clip in listed])
            if not len(rows):
                cause = "names {task}, but no episode has one. Write the task into its text"
                cause = cause if listed else "has no clips. Check dataset.source and clips.seconds"
                raise UserError(f'audit.checks: "{check.name}" {cause}.')
            shared[check.needs_task] = stored[rows], rows, Items.of(check, [listed[row] for row in rows])
        yield CheckPool(check, given.checks[check.name], folder, stored, *shared[check.needs_task])
