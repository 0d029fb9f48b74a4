"""The checks on whole episodes. Each function has its check's name, and yields the faults that it finds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from referee_lab.config.checks import ColumnCheck, MeasuredCheck
from referee_lab.footage.conditions import FAILS, UNKNOWN, ColumnTest
from referee_lab.footage.datasets.rows import UNREADABLE, DataRows
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality import signals
from referee_lab.footage.quality.applicable import motion_columns
from referee_lab.footage.quality.broken import Structure
from referee_lab.footage.quality.faults import Fault
from referee_lab.footage.quality.reading import DatasetReading, EpisodeReading
from referee_lab.footage.quality.row_facts import SUCCESS_COLUMN
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.timeline import spread

Numbers = NDArray[np.float32]
# High, since a joint may rest in most episodes, and not the highest, which a fault may set.
_USUAL_QUANTILE = 0.95
_LEAST_STEP_PER_RANGE = 0.05
_LEAST_TRAVEL, _SHORTEST_STALL_SECONDS, _STALL_OVER_USUAL = 0.25, 2.0, 3
_FRAMES_COMPARED, _THUMBNAIL = 3, (16, 16)
# In grey levels of a thumbnail. Encoding a video again changes it by less.
_SAME_PICTURE = 3.0


class Episodes:
    """Gives the checks a dataset's readings, and what its sound episodes are usually like."""

    def __init__(self, dataset: DatasetReading, structure: Structure, decoder: Decoder) -> None:
        self.dataset, self.catalogue, self.decoder = dataset, dataset.catalogue, decoder
        self.fps = self.catalogue.info.get("fps", 1)
        self.damage = {name: structure.faults(reading) for name, reading in dataset.episodes.items()}
        self.readable = [
            reading
            for name, reading in dataset.episodes.items()
            if all(fault.mend for fault in self.damage[name])
        ]
        """The episodes that are sound, or that an export can mend. Only these get the other checks."""
        shapes = {name: structure.shapes.get(name, "") for name in motion_columns(self.catalogue)}
        self._widths = {name: int(shape.split()[0]) for name, shape in shapes.items() if "number" in shape}
        self.dimensions = [(name, place) for name, width in self._widths.items() for place in range(width)]

    @cached_property
    def summaries(self) -> tuple[list[EpisodeReading], Numbers]:
        """Return the episodes that have the usual actions and states, and their summaries in one array."""
        shape = signals.SUMMARY_ROWS, len(self.dimensions)
        size = np.zeros(shape, np.float32).nbytes
        own = [(each, each.rows.motion) for each in self.readable if each.rows]
        own = [(reading, motion) for reading, motion in own if size and len(motion) == size]
        numbers = np.frombuffer(b"".join(motion for _, motion in own), np.float32)
        return [reading for reading, _ in own], numbers.reshape(len(own), *shape)

    def usual(self, row: int) -> Numbers:
        """Return each dimension's usual value in that row of the summaries, among episodes that have one."""
        columns = (column[column > 0] for column in self.summaries[1][:, row].T)
        usual = [np.quantile(own, _USUAL_QUANTILE, method="lower") if len(own) else 0 for own in columns]
        return np.array(usual, np.float32)

    def name_of(self, dimension: int) -> str:
        """Name a dimension as in "action[2]"."""
        column, place = self.dimensions[dimension]
        return f"{column}[{place}]" if self._widths[column] > 1 else column


def broken(_: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find the episodes that a trainer could not read, or would read wrongly."""
    for faults in episodes.damage.values():
        yield from faults


def failed(check: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find the episodes that a column of the rows, or of the table of episodes, marks as no success."""
    for reading in episodes.readable:
        flags = {name: flag for name, flag in reading.entry.items() if SUCCESS_COLUMN.fullmatch(name)}
        flags |= reading.rows.successes if reading.rows else {}
        # A sparse flag may be left unset where another column tells of the success.
        known = {name: flag for name, flag in flags.items() if isinstance(flag, int | float)}
        if known and not any(known.values()):
            column = next(iter(known))
            yield Fault(
                episode=reading.episode, check=check.name, reason=f"{column} is never true", column=column
            )


def jumps(check: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find a leap that dwarfs a dimension's usual steps, or a lasting step that dwarfs every usual range."""
    readings, numbers = episodes.summaries
    if not readings:
        return
    ranges = episodes.usual(signals.RANGE)
    steps = np.maximum(episodes.usual(signals.STEADY_STEP), _LEAST_STEP_PER_RANGE * ranges)
    widest = ranges.max() or np.inf
    # A dimension that rests everywhere has no scale of its own, unless it is a flag that most episodes raise.
    steps = np.where(ranges > 0, steps, np.maximum(np.median(numbers[:, signals.STEP], axis=0), widest))
    leaps = numbers[:, signals.LEAP] / steps
    ratios = np.maximum(leaps, numbers[:, signals.STEP] / np.maximum(widest, steps))
    for place in np.flatnonzero(ratios.max(axis=1) * check.threshold > 1):
        dimension = int(ratios[place].argmax())
        is_leap = leaps[place, dimension] == ratios[place, dimension]
        rows = [signals.LEAP, signals.LEAP_ROW] if is_leap else [signals.STEP, signals.STEP_ROW]
        size, row = numbers[place, rows, dimension].tolist()
        yield Fault(
            episode=readings[place].episode,
            check=check.name,
            reason=f"{episodes.name_of(dimension)} leaps by {size:.5g} at {row / episodes.fps:.1f} s, "
            f"where its steps usually stay under {steps[dimension]:.2g}",
            column=episodes.dimensions[dimension][0],
            dimension=episodes.dimensions[dimension][1],
            start=row / episodes.fps,
            end=(row + 1) / episodes.fps,
        )


def stuck(check: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find actions that repeat their values while the state moves, and states that do so while actions move.

    Waypoints rest while the robot follows them, so a part of an episode must be unusually long to count.
    """
    readings, numbers = episodes.summaries
    actions = np.array([signals.is_action(column) for column, _ in episodes.dimensions])
    if not readings or actions.all() or not actions.any():
        return
    ranges = episodes.usual(signals.RANGE)
    travels = (
        numbers[:, signals.TRAVEL] * numbers[:, signals.IS_MOTION] / np.where(ranges > 0, ranges, np.inf)
    )
    facts = [reading.rows for reading in readings if reading.rows]
    for kind, stream in enumerate((actions, ~actions)):
        starts, stops = np.array([rows.standstills[kind] for rows in facts]).T
        lengths = (stops - starts) * (np.where(stream, 0, travels).max(axis=1) > _LEAST_TRAVEL)
        shortest = max(_SHORTEST_STALL_SECONDS * episodes.fps, _STALL_OVER_USUAL * np.median(lengths))
        # The first row may still hold a value from before the stream died.
        is_whole = (lengths > 0) & (lengths >= np.array([rows.count for rows in facts]) - 1)
        for place in np.flatnonzero(is_whole | (lengths >= shortest)):
            still = episodes.dimensions[int(stream.argmax())][0]
            moving = episodes.name_of(int(np.where(stream, 0, travels[place]).argmax()))
            start, end = starts[place] / episodes.fps, stops[place] / episodes.fps
            yield Fault(
                episode=readings[place].episode,
                check=check.name,
                reason=f"{still} never changes at {start:.1f}-{end:.1f} s, while {moving} moves",
                column=still,
                start=start,
                end=end,
            )


def no_task(check: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find the episodes whose instruction is empty."""
    for reading in episodes.readable:
        tasks = reading.tasks or [view.task for view in reading.views.values()]
        if not any(task and task.strip() for task in tasks):
            yield Fault(episode=reading.episode, check=check.name, reason="its instruction is empty")


def duplicate(check: MeasuredCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find the episodes with an earlier one's rows and video, also where the video was encoded again."""
    firsts: dict[object, EpisodeReading] = {}
    with_same_rows: dict[str, list[EpisodeReading]] = defaultdict(list)
    moving = {each.episode for each, own in zip(*episodes.summaries, strict=True) if own[signals.RANGE].any()}
    # A copy that lerobot reads as it is stays, rather than an earlier one that needs mending.
    for reading in sorted(episodes.readable, key=lambda each: bool(episodes.damage[each.episode])):
        first = firsts.setdefault(reading.content, reading)
        # Rows without motion are alike by chance, so only their packets can show a copy.
        if first is reading and reading.rows and reading.episode in moving:
            alike = with_same_rows[reading.rows.content]
            first = next(
                (each for each in alike[:1] if _look_alike(each, reading, episodes.decoder)), reading
            )
            alike.append(reading)
        if first is not reading:
            yield Fault(
                episode=reading.episode, check=check.name, reason=f"it repeats episode {first.episode}"
            )


def _look_alike(first: EpisodeReading, second: EpisodeReading, decoder: Decoder) -> bool:
    def thumbnails(reading: EpisodeReading, camera: str) -> NDArray[np.float64]:
        view = reading.views[camera]
        frames = decoder.frames(view, spread(range(view.length or 1), _FRAMES_COMPARED))
        return np.array([Image.fromarray(f).resize(_THUMBNAIL, Image.Resampling.BOX) for f in frames], float)

    try:
        changes = (np.abs(thumbnails(first, camera) - thumbnails(second, camera)) for camera in first.views)
        return first.tasks == second.tasks and all(change.mean() < _SAME_PICTURE for change in changes)
    except UnusableEpisodeError:
        return False


def condition(check: ColumnCheck, episodes: Episodes) -> Iterator[Fault]:
    """Find the episodes in which a user's condition does not hold."""
    test = ColumnTest(check, episodes.catalogue, f'audit.checks, "{check.name}"')
    files = {reading.episode: reading.data_file for reading in episodes.readable if reading.data_file}
    rows = DataRows(episodes.catalogue, files)
    for episode in files:
        try:
            outcomes = test.outcomes(rows.of(episode, [check.column])[check.column])
        except (*UNREADABLE, KeyError):
            reason = f"{check.column} is not in its rows as the dataset declares it"
            yield Fault(episode=episode, check=check.name, reason=reason, column=check.column)
            continue
        wrong: Sequence[int] = np.flatnonzero(np.isin(outcomes, [FAILS, UNKNOWN])).tolist()
        if len(wrong) == len(outcomes) if check.any_row else wrong:
            start, end = wrong[0] / episodes.fps, (wrong[-1] + 1) / episodes.fps
            yield Fault(
                episode=episode,
                check=check.name,
                reason=f"{check.describe()} does not hold at {start:.1f}-{end:.1f} s",
                column=check.column,
                dimension=check.index if isinstance(check.index, int) else None,
                start=start,
                end=end,
            )
