"""Reads an episode's rows from a LeRobot dataset's data files, a batch at a time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import Source

UNREADABLE = (OSError, ValueError, pa.ArrowException)
"""What a missing or damaged data file raises."""
_BATCH_ROWS, _BUFFER_BYTES = 32_768, 1 << 20


class DataFile:
    """Reads runs of one data file's rows. It reads forward, so ask for them in their order."""

    def __init__(self, source: Source, path: str, columns: Sequence[str] | None = None) -> None:
        on_disk = source.on_disk(path)
        self._parquet = pq.ParquetFile(
            on_disk or source.open(path), pre_buffer=False, buffer_size=_BUFFER_BYTES if on_disk else 0
        )
        self.names: list[str] = self._parquet.schema_arrow.names
        self._columns = [name for name in columns or self.names if name in self.names]
        metadata = self._parquet.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._group_starts = list(accumulate(sizes, initial=0))
        self.whole = [range(self._group_starts[-1])]
        """The one run that holds every row."""
        self._batches: Iterator[pa.RecordBatch] = iter([])
        self._group, self._batch_start = -1, 0
        self._batch = pa.record_batch([])

    @cached_property
    def runs(self) -> dict[int, list[range]]:
        """Locate the rows that carry each episode's number."""
        if "episode_index" not in self.names:
            return {}
        numbers = as_numbers(self._parquet.read(["episode_index"], use_threads=False)[0])
        edges = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(numbers)]
        runs = defaultdict(list)
        for start, stop in pairwise(edges):
            if start < stop and np.isfinite(numbers[start]):
                runs[int(numbers[start])].append(range(start, stop))
        return dict(runs)

    def read(self, runs: Sequence[range]) -> pa.Table:
        """Return the rows of these runs, of which one at least is not empty."""
        parts = []
        for run in runs:
            row = run.start
            while row < run.stop:
                self._move_to(row)
                parts.append(self._batch.slice(row - self._batch_start, run.stop - row))
                row += len(parts[-1])
        return pa.Table.from_batches(parts)

    def _move_to(self, row: int) -> None:
        # A row group at a time, so that a damaged one costs only its own episodes.
        group, held, self._group = bisect_right(self._group_starts, row) - 1, self._group, -1
        if group != held or row < self._batch_start:
            self._batches = self._parquet.iter_batches(_BATCH_ROWS, [group], self._columns, use_threads=False)
            self._batch_start, self._batch = self._group_starts[group], pa.record_batch([])
        while row >= self._batch_start + len(self._batch):
            if (batch := next(self._batches, None)) is None:
                raise ValueError("it holds fewer rows than its footer says")
            self._batch_start, self._batch = self._batch_start + len(self._batch), batch
        self._group = group


class DataRows:
    """Reads episodes' rows. It keeps the last file open, so ask for episodes in their order.

    Args:
        files: The file of each episode, where that is known better than from the metadata.
    """

    def __init__(self, catalogue: Catalogue, files: Mapping[int | str, str] | None = None) -> None:
        self.files = catalogue.data_files() if files is None else files
        self._shares_files = catalogue.version == "v3.0"
        self._open = lru_cache(1)(lambda path, columns: DataFile(catalogue.source, path, columns))

    def of(self, episode: int | str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the episode's rows, with those of the columns that its file has."""
        if episode not in self.files:
            raise ValueError("the table of episodes does not say where its rows are")
        file: DataFile = self._open(self.files[episode], tuple(columns) if columns else None)
        # A file of one episode is all that episode's, even where its rows kept the number they once had.
        is_shared = self._shares_files and "episode_index" in file.names
        runs = file.runs.get(int(episode), []) if is_shared else file.whole
        if not any(runs):
            raise ValueError(f"{self.files[episode]} holds none of its rows")
        return file.read(runs)


def item_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of a column's single values, however deep in lists they lie."""
    kind = getattr(kind, "storage_type", kind)
    return item_type(kind.value_type) if hasattr(kind, "value_field") else kind


def holds_numbers(kind: pa.DataType) -> bool:
    """Tell whether a column holds numbers or flags, bare or in lists."""
    item = item_type(kind)
    return bool(pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_boolean(item))


def as_numbers(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Flatten a column of numbers, or of lists of them however deep, to one array. Null becomes NaN."""
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    while pa.types.is_nested(values.type):
        values = values.flatten()
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)
