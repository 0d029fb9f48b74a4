"""Finds what keeps a trainer from reading an episode rightly, and says whether an export can mend it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from referee_lab.config.checks import BROKEN
from referee_lab.config.export import is_dropped
from referee_lab.footage.quality.faults import Fault
from referee_lab.footage.quality.reading import DatasetReading, EpisodeReading
from referee_lab.footage.quality.row_facts import NUMBERING, TOLERANCE, RowFacts

RETIMED = "gives each row its frame's time"
_RENUMBERED = "numbers the episodes and rows anew"
_GATHERED = "takes the rows from the file that holds them"


def declared_shape(feature: dict[str, object]) -> str | None:
    """Word a numeric feature's shape as `RowFacts.shapes` does."""
    shape = feature.get("shape")
    if not str(feature.get("dtype")).startswith(("float", "int", "uint", "bool")):
        return None
    size = math.prod(shape) if isinstance(shape, list) else 1
    return "1 number" if size == 1 else f"{size} numbers"


class Structure:
    """Compares episodes with their metadata, and with each other.

    Args:
        drop: The patterns of `export.drop`. An export mends a fault in what it leaves out.
    """

    def __init__(self, dataset: DatasetReading, drop: Sequence[str] = ()) -> None:
        self._dataset, self._drop, self._info = dataset, drop, dataset.catalogue.info
        self._fps, self._is_v3 = self._info.get("fps", 1), dataset.catalogue.version == "v3.0"

    @cached_property
    def shapes(self) -> dict[str, str]:
        """Settle what each column holds: as declared if any episode has it so, and else as most have it."""
        seen: dict[str, Counter[str]] = {}
        for layout, episodes in (+self._dataset.layouts).items():
            for name, shape in layout:
                seen.setdefault(name, Counter())[shape] += episodes
        shapes, features = {}, self._info.get("features", {})
        for name, counts in seen.items():
            if name in features or 2 * counts.total() > self._dataset.layouts.total():
                declared = declared_shape(features.get(name, {}))
                shapes[name] = declared if declared and declared in counts else counts.most_common(1)[0][0]
        return shapes

    @cached_property
    def _sizes(self) -> dict[str, tuple[int, int]]:
        """Find each camera's commonest frame size. Among equals, the declared one comes first."""
        sizes: dict[str, Counter[tuple[int, int]]] = {}
        for reading in self._dataset.episodes.values():
            for camera, video in reading.videos.items():
                if video.size:
                    sizes.setdefault(camera, Counter())[video.size] += 1

        def commonest(camera: str) -> tuple[int, int]:
            declared = set(self._info["features"][camera].get("shape") or [])
            return max(sizes[camera], key=lambda size: (sizes[camera][size], set(size) <= declared))

        return {camera: commonest(camera) for camera in sizes}

    def faults(self, reading: EpisodeReading) -> list[Fault]:
        """List an episode's faults, those that no export can mend first."""
        found = [*self._in_rows(reading), *self._in_videos(reading)]
        for place, fault in enumerate(found):
            if fault.column and not fault.mend and is_dropped(fault.column, self._drop):
                found[place] = fault.model_copy(update={"mend": f"leaves out {fault.column}"})
        by_reason = {fault.reason: fault for fault in found}
        return sorted(by_reason.values(), key=lambda fault: fault.mend is not None)

    def harmless_mends(self, reading: EpisodeReading) -> list[str]:
        """Say what an export mends in an episode that is fit to train on as it is."""
        mends = []
        if any(self._spare_frames(reading, camera) > 0 for camera in reading.videos):
            mends.append("leaves out video that runs on after the rows")
        if reading.rows and self._starts_a_frame_late(reading.rows):
            mends.append(RETIMED)
        return mends

    def _fault(
        self,
        reading: EpisodeReading,
        reason: str,
        column: str | None = None,
        row: int | None = None,
        mend: str | None = None,
    ) -> Fault:
        start, end = (None, None) if row is None else (row / self._fps, (row + 1) / self._fps)
        when = "" if start is None else f" at {start:.1f} s"
        return Fault(
            episode=reading.episode,
            check=BROKEN,
            reason=reason + when,
            column=column,
            start=start,
            end=end,
            mend=mend,
        )

    def _in_rows(self, reading: EpisodeReading) -> Iterator[Fault]:
        if not self._dataset.has_rows:
            return
        rows, length = reading.rows, reading.entry.get("length")
        if rows is None:
            yield self._fault(reading, self._why_no_rows(reading))
        elif rows.unreadable:
            yield self._fault(reading, f"its rows in {reading.data_file} cannot be read: {rows.unreadable}")
        elif rows.count != length:
            reason = f"{reading.data_file} has {rows.count:,} of its rows, and its metadata says {length}"
            gap = rows.breaks.get("frame_index")
            yield self._fault(reading, reason + (". They skip" if gap else ""), row=gap)
        else:
            yield from self._in_columns(reading, rows)
            yield from self._in_order(reading, rows)
            yield from self._in_tasks(reading, rows)
            yield from self._in_placing(reading, rows)

    def _why_no_rows(self, reading: EpisodeReading) -> str:
        if not (path := reading.stated_file):
            problems = (view.problem for view in reading.views.values() if view.problem)
            return next(problems, "its metadata does not say where its rows are")
        if cause := self._dataset.unreadable_files.get(path):
            return f"{path} cannot be read: {cause}"
        is_there = self._dataset.catalogue.source.exists(path)
        return f"{path} holds no rows with its number" if is_there else f"{path} is missing"

    def _in_columns(self, reading: EpisodeReading, rows: RowFacts) -> Iterator[Fault]:
        for name in sorted({*self.shapes, *rows.shapes}) if rows.shapes != self.shapes else ():
            own, usual = rows.shapes.get(name), self.shapes.get(name)
            if own and usual and own != usual:
                yield self._fault(reading, f"{name} holds {own}, where the others hold {usual}", name)
            elif own != usual:
                has = "lacks the column" if usual else "has a column that the others lack:"
                mend = _RENUMBERED if name in NUMBERING else None
                yield self._fault(reading, f"{reading.data_file} {has} {name}", name, mend=mend)
        for name, (row, dimension, what) in rows.unusable.items():
            is_vector = rows.shapes[name].endswith("numbers")
            fault = self._fault(reading, f"{name}{f'[{dimension}]' if is_vector else ''} {what}", name, row)
            yield fault.model_copy(update={"dimension": dimension})

    def _in_order(self, reading: EpisodeReading, rows: RowFacts) -> Iterator[Fault]:
        # The frame numbers settle the order where there are any: a wall clock may be set back.
        counter = next((name for name in ("frame_index", "index", "timestamp") if name in rows.firsts), "")
        if counter in rows.breaks:
            reason = f"its rows are out of order, or some are lost: {counter} jumps"
            yield self._fault(reading, reason, counter, rows.breaks[counter])
        elif "episode_index" in rows.breaks:
            reason = f"{reading.data_file} holds another episode's rows"
            yield self._fault(reading, reason, "episode_index", rows.breaks["episode_index"])
        elif rows.drift > TOLERANCE and not self._starts_a_frame_late(rows):
            reason = f"timestamp lies up to {rows.drift:.3g} s from the frames' times, first"
            spare = max((self._spare_frames(reading, camera) for camera in reading.videos), default=0)
            # With frames to spare, nothing says which of them the rows belong to.
            is_settled = spare <= 0 or rows.drift < 0.5 / self._fps
            if not is_settled:
                reason = f"its video has {spare:,} more frames than it has rows, and {reason}"
            yield self._fault(reading, reason, "timestamp", rows.drift_row, RETIMED if is_settled else None)

    def _starts_a_frame_late(self, rows: RowFacts) -> bool:
        """Tell whether the clock counts from one, as GR00T's does. lerobot reads v2 only as an export."""
        is_late = abs(rows.firsts.get("timestamp", 0) - 1 / self._fps) < TOLERANCE
        return not self._is_v3 and rows.steady_drift and is_late

    def _in_tasks(self, reading: EpisodeReading, rows: RowFacts) -> Iterator[Fault]:
        places = self._dataset.task_places
        if "task_index" not in rows.shapes and "task_index" not in self.shapes:
            yield self._fault(reading, f"{reading.data_file} lacks the column task_index")
        elif unknown := [number for number in rows.tasks if number not in places]:
            yield self._fault(reading, f"task_index is {unknown[0]}, and there is no such task")
        elif self._is_v3 and (moved := [number for number in rows.tasks if places[number] != number]):
            reason = f"task {moved[0]} is not in that row of meta/tasks.parquet, where lerobot looks for it"
            yield self._fault(reading, reason, mend="puts the tasks in order")

    def _in_placing(self, reading: EpisodeReading, rows: RowFacts) -> Iterator[Fault]:
        """Check the numbers by which lerobot finds an episode's rows and video."""
        episode, entry, path = int(reading.episode), reading.entry, reading.data_file
        if (number := rows.firsts.get("episode_index", episode)) != episode:
            reason = f"its rows in {path} carry the number of episode {number:.0f}"
            is_settled = self._is_an_old_number(int(number), episode)
            yield self._fault(reading, reason, "episode_index", mend=_RENUMBERED if is_settled else None)
        if not self._is_v3:
            return
        if path != reading.stated_file:
            reason = f"its metadata points to {reading.stated_file}, and its rows are in {path}"
            yield self._fault(reading, reason, mend=_GATHERED)
        if reading.strays:
            reason = (
                f"other rows in {reading.strays[0]} carry its number, and lerobot would load them as its own"
            )
            yield self._fault(
                reading, reason, "episode_index", mend="leaves out the rows that are not its own"
            )
        if reading.place != episode:
            reason = (
                f"it is in row {reading.place} of meta/episodes, and lerobot looks for it in row {episode}"
            )
            yield self._fault(reading, reason, mend=_RENUMBERED)
        elif episode >= (total := self._info.get("total_episodes", math.inf)):
            reason = f"meta/info.json says that there are {total:,} episodes, so lerobot passes it over"
            yield self._fault(reading, reason, mend=_RENUMBERED)
        if "index" in rows.firsts and "dataset_from_index" in entry:
            held = int(rows.firsts["index"]), int(rows.firsts["index"]) + rows.count
            stated = entry["dataset_from_index"], entry.get("dataset_to_index", held[1])
            if held != stated or "index" in rows.breaks:
                reason = f"index does not count from {stated[0]} to {stated[1]}, as its metadata says"
                yield self._fault(reading, reason, "index", mend=_RENUMBERED)

    def _is_an_old_number(self, number: int, episode: int) -> bool:
        """Tell rows that kept their number when files were renamed or merged from another episode's."""
        is_habit = 2 * self._carriers[number] > len(self._carried)
        return is_habit or self._carried.get(number) not in (number, episode)

    @cached_property
    def _carried(self) -> dict[int | str, float | None]:
        readings = self._dataset.episodes.items()
        return {name: own.rows.firsts.get("episode_index") for name, own in readings if own.rows}

    @cached_property
    def _carriers(self) -> Counter[float | None]:
        return Counter(self._carried.values())

    def _spare_frames(self, reading: EpisodeReading, camera: str) -> int:
        start, end = (reading.entry.get(f"videos/{camera}/{edge}_timestamp") for edge in ("from", "to"))
        if start is None or end is None or reading.videos[camera].problem:
            return reading.videos[camera].spare_frames
        return int(round((end - start) * self._fps) - reading.entry["length"])

    def _in_videos(self, reading: EpisodeReading) -> Iterator[Fault]:
        for camera, video in reading.videos.items():
            path = reading.views[camera].file
            if video.problem:
                named = (
                    video.problem
                    if camera in video.problem or not self._info
                    else f"{camera}: {video.problem}"
                )
                yield self._fault(reading, named, camera)
            elif video.damaged_frame is not None:
                yield self._fault(reading, f"{path} has a damaged frame", camera, video.damaged_frame)
            elif video.size and video.size != self._sizes[camera]:
                own, usual = ("{}x{}".format(*size) for size in (video.size, self._sizes[camera]))
                yield self._fault(reading, f"{path} is {own}, where the others are {usual}", camera)
            elif (drift := self._video_drift(reading, camera)) > TOLERANCE:
                reason = f"the frames of {path} play up to {drift:.3g} s from the dataset's times"
                yield self._fault(reading, reason, camera, mend="gives each frame its row's time")

    def _video_drift(self, reading: EpisodeReading, camera: str) -> float:
        """Return how far a frame plays from the time at which lerobot looks for it, where both are known."""
        video = reading.videos[camera]
        start = reading.entry.get(f"videos/{camera}/from_timestamp", None if self._is_v3 else 0)
        return 0.0 if video.start is None or start is None else video.drift + abs(video.start - float(start))
