"""LeRobot's tables of episodes: what a row says, and where in which file a v3.0 episode's frames lie."""

import math
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from referee_lab.footage.datasets.sources import Source

ForeignRow = Mapping[str, Any]
_FIELD_WORDS = {"chunk": "chunk", "file": "file", "episode": "episode", "key": "camera", "cam": "camera"}


@dataclass(slots=True)
class Span:
    """An episode's frames within a file."""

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


def inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"the path {path} leads out of the dataset")
    return path


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def span_of(row: ForeignRow, place: str, columns: Sequence[str] = ()) -> Span:
    """What a row of any version says. It must have a number in each of the columns."""
    name = int(row["episode_index"]) if _is_number(row.get("episode_index")) else place
    if empty := [c for c in ("episode_index", "length", *columns) if not _is_number(row.get(c))]:
        return Span(name, problem=f"its metadata has no {', '.join(empty)}")
    if not (length := int(row["length"])):
        return Span(name, problem="it has no frames")
    tasks = row["tasks"] if isinstance(row.get("tasks"), list) else [row.get("tasks")]
    task = "; ".join(dict.fromkeys(text.strip() for text in tasks if isinstance(text, str) and text.strip()))
    return Span(name, length=length, stated=length, task=task or None)


class PathTemplate:
    """A path with fields, each understood by the words before it or in its name."""

    def __init__(self, template: str, camera: str) -> None:
        self._parts: list[tuple[str, str | None, str]] = []
        self._camera = camera
        for text, name, form, _ in string.Formatter().parse(template):
            hint = re.search(r"(chunk|file)[-_]$", text)
            words = (
                kind
                for word, kind in _FIELD_WORDS.items()
                if word in (hint[1] if hint else name or "").lower()
            )
            if (kind := next(words, None)) is None and name is not None:
                raise ValueError(f"{{{name}}} in the path {template} is no chunk, file, episode or camera")
            self._parts.append((text, kind if name else None, form or ""))
        self.numbers = {kind for _, kind, _ in self._parts if kind and kind != "camera"}

    def path(self, numbers: Mapping[str, int]) -> str:
        values = {**numbers, "camera": self._camera}
        return inside(
            "".join(text + (format(values[kind], form) if kind else "") for text, kind, form in self._parts)
        )

    def existing(self, source: Source) -> list[dict[str, int]]:
        """The numbers of each file that fits, in order."""
        fields = {None: "", "camera": re.escape(self._camera)}
        pattern = re.compile(
            "".join(re.escape(text) + fields.get(kind, r"(\d+)") for text, kind, _ in self._parts)
        )
        kinds = [kind for _, kind, _ in self._parts if kind and kind != "camera"]
        found = filter(
            None, map(pattern.fullmatch, source.list(inside(self._parts[0][0]).rpartition("/")[0]))
        )
        return [dict(zip(kinds, row, strict=True)) for row in sorted([*map(int, m.groups())] for m in found)]


class EpisodeTable:
    def __init__(self, source: Source, info: ForeignRow, camera: str, images: bool) -> None:
        self._source, self._fps, self._images = source, info["fps"], images
        self._template = PathTemplate(info["data_path" if images else "video_path"], camera)
        # Each camera rolls over to a new file at its own pace, so the data file's index won't do.
        prefix = "data/" if images else f"videos/{camera}/"
        self._indices = {
            kind: f"{prefix}{kind}_index" for kind in sorted(self._template.numbers - {"episode"})
        }
        self._times = [] if images else [f"{prefix}from_timestamp", f"{prefix}to_timestamp"]

    def _rows(self) -> Iterator[tuple[str, ForeignRow]]:
        import pyarrow.parquet as pq

        columns = ["episode_index", "length", "tasks", *self._indices.values(), *self._times]
        for table in [path for path in self._source.list("meta/episodes") if path.endswith(".parquet")]:
            with self._source.open(table) as file:
                rows = pq.ParquetFile(file).read(columns, use_threads=False).to_pylist()
            yield from ((f"{table} row {place}", row) for place, row in enumerate(rows, start=1))

    def spans(self) -> Iterator[Span]:
        for place, row in self._rows():
            stated = {kind: column for kind, column in self._indices.items() if column in row}
            span = span_of(row, place, [*stated.values(), *self._times])
            if not span.problem:
                numbers = {kind: int(row[column]) for kind, column in stated.items()}
                if len(stated) < len(self._indices):
                    numbers = self._files_by_episode[int(span.episode)] | numbers
                span.file = self._template.path(numbers | {"episode": int(span.episode)})
                if self._times:
                    span.first, stop = (round(row[column] * self._fps) for column in self._times)
                    span.stated = stop - span.first
            yield span

    @cached_property
    def _files_by_episode(self) -> dict[int, dict[str, int]]:
        """For a table with no file indices: the clock starts again with each file."""
        import pyarrow.parquet as pq

        files = self._template.existing(self._source)
        found, restarts, latest = dict[int, dict[str, int]](), 0, math.inf
        for numbers in files if self._images else []:
            with self._source.open(self._template.path(numbers)) as file:
                held = pq.ParquetFile(file).read(["episode_index"], use_threads=False)[0].unique()
            found |= dict.fromkeys(held.to_pylist(), numbers)
        for place, row in [] if self._images else self._rows():
            if not span_of(row, place, self._times).problem:
                restarts, latest = restarts + (row[self._times[0]] <= latest), row[self._times[0]]
                found[int(row["episode_index"])] = files[min(restarts, len(files)) - 1] if files else {}
        if not self._images and restarts != len(files):
            raise ValueError(
                f"it has no column {' and '.join(self._indices.values())}, and its timestamps "
                f"suggest {restarts} video files where there are {len(files)}"
            )
        return found
