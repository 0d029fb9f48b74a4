"""Reads LeRobot's table of episodes, and locates each episode's frames and rows.

What the table leaves out is taken from the files, where they allow only one reading.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

from referee_lab.footage.datasets.path_template import Numbers, PathTemplate
from referee_lab.footage.datasets.sources import Source

ForeignRow = Mapping[str, Any]
EPISODE_LINES, EPISODE_TABLES = "meta/episodes.jsonl", "meta/episodes"
STATISTICS = "meta/stats.json"
CHUNK_SIZE = 1000
V3_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
V3_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_V2_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_V2_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"


@dataclass(slots=True)
class Span:
    """Locates an episode's frames within a file."""

    episode: int | str
    file: str = ""
    first: int = 0
    length: int = 0
    stated: int = 0
    """How many frames its timestamps allow it."""
    task: str | None = None
    problem: str | None = None

    @property
    def stop(self) -> int:
        return self.first + self.length


def episode_rows(
    source: Source, info: ForeignRow, columns: Sequence[str] | None = None
) -> Iterator[tuple[str, ForeignRow]]:
    """Read the table of episodes, from JSON lines or from parquet. Each row comes with where it stands."""
    if info["codebase_version"] == "v3.0" or not source.exists(EPISODE_LINES):
        tables = [path for path in source.list(EPISODE_TABLES) if path.endswith(".parquet")]
        for table in tables:
            with source.open(table) as file:
                parquet = _open_table(file, table)
                # DROID's statistics alone would take gigabytes.
                wanted = columns or [n for n in parquet.schema_arrow.names if not n.startswith("stats/")]
                rows = parquet.read(wanted, use_threads=False).to_pylist()
            yield from ((f"{table} row {place}", row) for place, row in enumerate(rows, start=1))
        if tables:
            return
    with source.open(EPISODE_LINES) as file:
        lines = [line for line in file.read().splitlines() if line.strip()]
    yield from (
        (f"{EPISODE_LINES} row {place}", json.loads(line)) for place, line in enumerate(lines, start=1)
    )


def _open_table(file: BinaryIO, path: str) -> Any:
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(file)
    except (ValueError, OSError):
        raise ValueError(f"{path} lacks its footer, as when a recording is not finalized") from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _span_of(row: ForeignRow, place: str, columns: Sequence[str] = ()) -> Span:
    """Read a row's episode, length and task. It must have a number in each of the columns."""
    name = int(row["episode_index"]) if _is_number(row.get("episode_index")) else place
    if empty := [c for c in ("episode_index", "length", *columns) if not _is_number(row.get(c))]:
        return Span(name, problem=f"its metadata has no {', '.join(empty)}")
    if not (length := int(row["length"])):
        return Span(name, problem="it has no frames")
    tasks = row["tasks"] if isinstance(row.get("tasks"), list) else [row.get("tasks")]
    task = "; ".join(dict.fromkeys(text.strip() for text in tasks if isinstance(text, str) and text.strip()))
    return Span(name, length=length, stated=length, task=task or None)


def locate_episodes(source: Source, info: ForeignRow, camera: str | None) -> Iterator[Span]:
    """Locate each episode in a camera's videos or, with no camera, in the data tables."""
    kind = _SharedFiles if info["codebase_version"] == "v3.0" else _FilePerEpisode
    return kind(source, info, camera).spans()


def video_template(info: ForeignRow, camera: str) -> PathTemplate:
    """Return the pattern of a camera's video files."""
    return _declared(info, camera, V3_VIDEO if info["codebase_version"] == "v3.0" else _V2_VIDEO, "")


def _declared(info: ForeignRow, camera: str | None, video: str, data: str) -> PathTemplate:
    if camera:
        return PathTemplate(info.get("video_path") or video, camera)
    return PathTemplate(info.get("data_path") or data, "")


class _FilePerEpisode:
    """Locates the episodes of v2.0 and v2.1."""

    def __init__(self, source: Source, info: ForeignRow, camera: str | None) -> None:
        self._source, self._info = source, info
        self._template = _declared(info, camera, _V2_VIDEO, _V2_DATA)
        self._standard = _declared({}, camera, _V2_VIDEO, _V2_DATA)

    def spans(self) -> Iterator[Span]:
        for place, row in episode_rows(self._source, self._info, ["episode_index", "length", "tasks"]):
            span = _span_of(row, place)
            if not span.problem:
                span.file = self._file(int(span.episode))
            yield span

    def _file(self, episode: int) -> str:
        chunk = episode // (self._info.get("chunks_size") or CHUNK_SIZE)
        numbers = {"episode": episode, "file": episode, "chunk": chunk}
        declared, standard = self._template.path(numbers), self._standard.path(numbers)
        # On the Hub, each look for a file costs a request.
        if (declared == standard and not self._source.root) or self._source.exists(declared):
            return declared
        # Datasets such as GR00T's declare other chunks than they have.
        found = self._files_by_episode.get(episode, set())
        return next(iter(found)) if len(found) == 1 else standard

    @cached_property
    def _files_by_episode(self) -> dict[int, set[str]]:
        found = defaultdict(set)
        for template in (self._template, self._standard):
            for numbers in template.existing(self._source):
                if "episode" in numbers:
                    found[numbers["episode"]].add(template.path(numbers))
        return found


class _SharedFiles:
    """Locates the episodes of v3.0, which lie end to end in numbered files."""

    def __init__(self, source: Source, info: ForeignRow, camera: str | None) -> None:
        self._source, self._info, self._camera = source, info, camera
        self._template = _declared(info, camera, V3_VIDEO, V3_DATA)
        # Each camera rolls over to a new file at its own pace, so the data file's index won't do.
        prefix = f"videos/{camera}/" if camera else "data/"
        self._indices = {
            kind: f"{prefix}{kind}_index" for kind in sorted(self._template.numbers - {"episode"})
        }
        self._from, self._to = f"{prefix}from_timestamp", f"{prefix}to_timestamp"

    def _rows(self) -> Iterator[tuple[Span, ForeignRow]]:
        locating = [*self._indices.values(), self._from, self._to]
        columns = ["episode_index", "length", "tasks", *locating]
        for place, row in episode_rows(self._source, self._info, columns):
            yield _span_of(row, place, [column for column in locating if column in row]), row

    def _sound_rows(self) -> Iterator[tuple[Span, ForeignRow]]:
        return ((span, row) for span, row in self._rows() if not span.problem)

    def _stated_numbers(self, span: Span, row: ForeignRow) -> Numbers:
        stated = {kind: int(row[column]) for kind, column in self._indices.items() if column in row}
        return stated | {"episode": int(span.episode)}

    def spans(self) -> Iterator[Span]:
        for span, row in self._rows():
            if span.problem:
                yield span
            elif self._camera and self._from not in row and "episode" not in self._template.numbers:
                span.file, span.first = self._laid_end_to_end[int(span.episode)]
                yield span
            else:
                yield self._as_stated(span, row)

    def _as_stated(self, span: Span, row: ForeignRow) -> Span:
        numbers = self._stated_numbers(span, row)
        if not numbers.keys() >= self._template.numbers:
            if span.episode not in self._files_by_episode:
                return Span(span.episode, problem="no file holds it")
            numbers = self._files_by_episode[int(span.episode)] | numbers
        span.file = self._template.path(numbers)
        if self._from in row:
            span.first = round(row[self._from] * self._info["fps"])
        if self._to in row:
            span.stated = round(row[self._to] * self._info["fps"]) - span.first
        return span

    @cached_property
    def _files_by_episode(self) -> dict[int, Numbers]:
        """Find each episode's file, for a table that lacks some of the files' indices."""
        files = self._template.existing(self._source)
        if "episode" in self._template.numbers:
            return {numbers["episode"]: numbers for numbers in files}
        return self._where_the_clock_restarts(files) if self._camera else self._where_the_rows_are(files)

    def _where_the_rows_are(self, files: Sequence[Numbers]) -> dict[int, Numbers]:
        found: dict[int, Numbers] = {}
        for numbers in files:
            # A damaged file costs only its own episodes.
            with self._source.open(path := self._template.path(numbers)) as file, suppress(ValueError):
                held = _open_table(file, path).read(["episode_index"], use_threads=False)[0].unique()
                found |= dict.fromkeys(held.to_pylist(), numbers)
        return found

    def _where_the_clock_restarts(self, files: Sequence[Numbers]) -> dict[int, Numbers]:
        places, restarts, latest = {}, 0, math.inf
        for span, row in self._sound_rows():
            if row[self._from] <= latest:
                restarts += 1
            places[int(span.episode)], latest = restarts - 1, row[self._from]
        if restarts != len(files):
            raise ValueError(
                f"it has no column {' and '.join(self._indices.values())}, and its timestamps "
                f"suggest {restarts} video files where there are {len(files)}"
            )
        return {episode: files[place] for episode, place in places.items()}

    @cached_property
    def _laid_end_to_end(self) -> dict[int, tuple[str, int]]:
        """Find each episode's file and first frame, for a table with no timestamps.

        The episodes, in their order, must fill each file exactly.
        """
        from referee_lab.footage.datasets.containers import count_frames  # It loads PyAV.

        files = (self._template.path(numbers) for numbers in self._template.existing(self._source))
        places, filled, sizes, path = {}, defaultdict[str, int](int), dict[str, int](), ""
        for span, row in sorted(self._sound_rows(), key=lambda pair: pair[0].episode):
            numbers = self._stated_numbers(span, row)
            if numbers.keys() >= self._template.numbers:
                path = self._template.path(numbers)
            elif not path or filled[path] >= sizes[path]:
                path = next(files, path)
            if not path:
                raise ValueError(f"it has no column {self._from}, and {self._camera} has no video")
            if path not in sizes:
                with self._source.open(path) as file:
                    sizes[path] = count_frames(file)
            places[int(span.episode)] = path, filled[path]
            filled[path] += span.length
        for path, size in sizes.items():
            if filled[path] != size:
                raise ValueError(
                    f"it has no column {self._from}, and {path} has {size} frames "
                    f"where its episodes have {filled[path]}"
                )
        return places
