"""The clips of an audit's checks, with their readings, features and measurements."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.items import Items, applies
from referee_lab.audit.learning.pca import Components
from referee_lab.audit.readings import Readings
from referee_lab.audit.store.clip_lists import ClipLists, MeasuredClips, Timeline
from referee_lab.config import Check
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.clips.stored import StoredClips, in_memory


@dataclass(frozen=True)
class CutClips:
    """One cut of the footage."""

    folder: ClipFolder
    clips: StoredClips
    items: Items
    timeline: Timeline


@dataclass(frozen=True)
class CheckPool:
    """The clips that one question is asked of."""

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
        readings = Readings.load(self.files.readings, self.check.name)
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


class AuditFootage:
    """Every cut that an audit's checks use. Checks of one cut share what is known of its clips."""

    def __init__(self, audit_input: AuditInput) -> None:
        self._given = audit_input
        questions = audit_input.settings.questions
        by_clip = [audit_input.checks[check.name].clips for check in questions if check.per == "clip"]
        by_clip += [files.clips for files in audit_input.measures]
        self.cuts: dict[Path, CutClips] = {}
        """Those of back-to-back clips come first."""
        pools: dict[str, CheckPool] = {}
        for path in dict.fromkeys([*by_clip, *(files.clips for files in audit_input.checks.values())]):
            checks = [check for check in questions if audit_input.checks[check.name].clips == path]
            pools |= {pool.check.name: pool for pool in self._load(path, checks)}
        self.pools = {check.name: pools[check.name] for check in questions}
        finest = [self.cuts[path] for path in dict.fromkeys(by_clip)] or list(self.cuts.values())
        self.timeline = Timeline.merged([cut.timeline for cut in finest])

    def _load(self, path: Path, checks: Sequence[Check]) -> Iterator[CheckPool]:
        folder = ClipFolder(path)
        if not (listed := in_memory(folder)):
            raise UserError("audit: the footage gave no clips. Check dataset.source and clips.seconds.")
        cut = self.cuts[path] = CutClips(
            folder, StoredClips.of(folder), Items.of(listed), Timeline.of(listed)
        )
        shared = {False: (np.arange(len(listed)), cut.items)}
        for check in checks:
            if check.needs_task not in shared:
                if not len(rows := np.flatnonzero([applies(check, clip) for clip in listed])):
                    raise UserError(
                        f'audit.checks: "{check.name}" names {{task}}, but no episode has one. '
                        "Write the task into its text."
                    )
                shared[True] = rows, Items.of([listed[row] for row in rows], with_task=True)
            rows, items = shared[check.needs_task]
            yield CheckPool(
                check, self._given.checks[check.name], folder, cut.clips, cut.clips[rows], rows, items
            )

    def without_task(self) -> list[int | str]:
        """List the episodes that some question cannot be asked of, since they have no task."""
        lacking = (
            _episodes_left_out(pool, self.cuts) for pool in self.pools.values() if pool.check.needs_task
        )
        return list(dict.fromkeys(itertools.chain.from_iterable(lacking)))

    def clip_lists(self) -> ClipLists:
        """Gather what the audit's folder keeps of the footage, the measurements included."""
        measured: dict[Path, MeasuredClips] = {}
        checks = zip(self._given.settings.measures, self._given.measures, strict=True)
        for place, (check, files) in enumerate(checks):
            if files.values is None:
                raise UserError(f'audit: "{check.name}" has not been measured. Run the `audit` target again.')
            camera = measured.setdefault(files.clips, MeasuredClips(self.cuts[files.clips].items, {}))
            with np.load(files.values) as stored:
                _require_rows(files.values, len(values := stored[check.name]), len(camera.items))
            camera.values[place] = values.tolist()
        pool = {name: pool.items for name, pool in self.pools.items()}
        return ClipLists(self.timeline, pool, list(measured.values()))

    @cached_property
    def _by_id(self) -> dict[tuple[str, float], tuple[CutClips, int]]:
        return {
            key: (cut, row)
            for cut in self.cuts.values()
            for row, key in enumerate(zip(cut.items.ids, cut.items.ends, strict=True))
        }

    def clip(self, clip_id: str, end: float) -> tuple[Clip, ClipFolder]:
        """Find a clip of any cut, with the folder that has its keyframes."""
        cut, row = self._by_id[clip_id, end]
        return cut.clips[row], cut.folder


def _episodes_left_out(pool: CheckPool, cuts: Mapping[Path, CutClips]) -> list[int | str]:
    asked = set(pool.items.episodes)
    return [episode for episode in cuts[pool.files.clips].timeline.episodes if episode not in asked]
