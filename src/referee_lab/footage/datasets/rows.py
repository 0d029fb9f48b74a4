"""Reads an episode's rows from a LeRobot dataset's data files."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from referee_lab.footage.datasets.episodes import Catalogue


class DataRows:
    """Reads episodes' rows. It keeps the last file in memory, so ask for episodes in their order."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._source, self.files = catalogue.source, catalogue.data_files()
        self._has_own_files = catalogue.version != "v3.0"
        self._read = lru_cache(1)(self._read_file)

    def of(self, episode: int | str, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the episode's rows, with those of the columns that its file has."""
        if episode not in self.files:
            raise ValueError("the table of episodes does not say where its rows are")
        table, episodes = self._read(self.files[episode], tuple(columns) if columns else None)
        places = np.arange(len(table)) if episodes is None else np.flatnonzero(episodes == episode)
        if not len(places):
            raise ValueError(f"{self.files[episode]} holds none of its rows")
        return table.take(places)

    def _read_file(
        self, path: str, columns: tuple[str, ...] | None
    ) -> tuple[pa.Table, NDArray[np.float64] | None]:
        with self._source.open(path) as file:
            parquet = pq.ParquetFile(file)
            names = parquet.schema_arrow.names
            table = parquet.read([name for name in columns or names if name in names], use_threads=False)
            # A file of one episode is all that episode's, even where its rows kept the number they once had.
            if "episode_index" not in names or self._has_own_files:
                return table, None
            return table, as_numbers(parquet.read(["episode_index"], use_threads=False)[0])


def as_numbers(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Flatten a column of numbers, or of lists of them however deep, to one array. Null becomes NaN."""
    values = column.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    while pa.types.is_nested(values.type):
        values = values.flatten()
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)
