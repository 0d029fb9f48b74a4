"""The clips of an audit's checks, with their readings and features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.items import Items, applies
from referee_lab.audit.learning import Floats
from referee_lab.audit.readings import Readings
from referee_lab.config import Check
from referee_lab.errors import UserError
from referee_lab.footage.clips import Clip, ClipFolder


@dataclass(frozen=True)
class Material:
    check: Check
    files: CheckInput
    folder: ClipFolder
    all_clips: list[Clip]
    clips: list[Clip]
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
    def features(self) -> Floats | None:
        if self.files.features is None:
            return None
        features: Floats = np.load(self.files.features, mmap_mode="r")
        _require_rows(self.files.features, len(features), len(self.all_clips))
        return features


def _require_rows(path: Path, rows: int, clips: int) -> None:
    if rows != clips:
        raise UserError(f"{path} has {rows:,} rows for {clips:,} clips. Run the `audit` target again.")


def load_material(given: AuditInput) -> dict[str, Material]:
    """Checks that have a folder in common share its clips in memory."""
    folders = {path: ClipFolder(path) for path in {files.clips for files in given.checks.values()}}
    listed = {path: list(folder) for path, folder in folders.items()}
    shared: dict[tuple[Path, bool], Items] = {}
    material = {}
    for check in given.settings.checks:
        files = given.checks[check.name]
        rows = np.flatnonzero([applies(check, clip) for clip in listed[files.clips]])
        clips = [listed[files.clips][row] for row in rows.tolist()]
        if not clips:
            cause = "names {task}, but no episode has one. Write the task into its text"
            cause = cause if listed[files.clips] else "has no clips. Check dataset.source and clips.seconds"
            raise UserError(f'audit.checks: "{check.name}" {cause}.')
        if (kind := (files.clips, check.needs_task)) not in shared:
            shared[kind] = Items.of(check, clips)
        material[check.name] = Material(
            check, files, folders[files.clips], listed[files.clips], clips, rows, shared[kind]
        )
    return material
