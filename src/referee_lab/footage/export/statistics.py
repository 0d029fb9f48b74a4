"""Computes the statistics by which lerobot normalises each feature, for an episode and for a dataset."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from referee_lab.footage.datasets.rows import as_numbers

Values = NDArray[np.float64]
Statistics = dict[str, Values]
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_PIXELS_A_SIDE = 64
_BYTES_AT_ONCE = 700 * 2**20


def of_rows(values: Values) -> Statistics:
    """Summarise each dimension over the first axis."""
    quantiles = np.quantile(values, list(QUANTILES.values()), axis=0)
    return {
        "min": values.min(axis=0),
        "max": values.max(axis=0),
        "mean": values.mean(axis=0),
        "std": values.std(axis=0),
        "count": np.array([len(values)]),
        **dict(zip(QUANTILES, quantiles, strict=True)),
    }


def sampled_pixels(pictures: Sequence[NDArray[np.generic]]) -> Values:
    """Take a grid of each picture's pixels, in the shape of lerobot's statistics. 8 bits become 0 to 1."""
    step = max(1, max(pictures[0].shape[:2]) // _PIXELS_A_SIDE)
    grids = [np.atleast_3d(picture[::step, ::step]) for picture in pictures]
    pixels = np.concatenate([grid.reshape(-1, grid.shape[2], 1, 1) for grid in grids]).astype(np.float64)
    # Depth in floats has no finite value where the sensor saw nothing.
    return pixels / 255 if pictures[0].dtype == np.uint8 else np.nan_to_num(pixels, posinf=0, neginf=0)


class PixelCounts:
    """Counts a camera's sampled pixels by channel and level, for the quantiles over all episodes."""

    def __init__(self) -> None:
        self._counts: dict[int, Counter[float]] = defaultdict(Counter)

    def add(self, pixels: Values, frames: int) -> None:
        """Count the pixels that `sampled_pixels` took from an episode of so many frames."""
        for channel, values in enumerate(pixels[:, :, 0, 0].T):
            # To 16 bits, which keeps every level of a picture, and bounds those of depth in floats.
            fractions, exponents = np.frexp(values)
            levels, counts = np.unique(
                np.ldexp(np.round(fractions * 2**16), exponents - 16), return_counts=True
            )
            self._counts[channel].update(
                dict(zip(levels.tolist(), counts * frames / len(values), strict=True))
            )

    def quantiles(self) -> Statistics:
        """Return the quantiles of each channel, with each episode weighed by its frames."""
        found = [
            np.quantile([*counts], [*QUANTILES.values()], weights=[*counts.values()], method="inverted_cdf")
            for counts in self._counts.values()
        ]
        return dict(zip(QUANTILES, np.transpose(found)[:, :, None, None], strict=True))


def merged(first: Mapping[str, Values], second: Mapping[str, Values]) -> Statistics:
    """Pool two summaries, but for their quantiles: no mean of quantiles is a quantile of the whole."""
    count = first["count"] + second["count"]
    share = float(first["count"][0] / count[0])
    within = share * first["std"] ** 2 + (1 - share) * second["std"] ** 2
    between = share * (1 - share) * (first["mean"] - second["mean"]) ** 2
    return {
        "min": np.minimum(first["min"], second["min"]),
        "max": np.maximum(first["max"], second["max"]),
        "mean": share * first["mean"] + (1 - share) * second["mean"],
        "std": np.sqrt(within + between),
        "count": count,
    }


def column_quantiles(files: Sequence[Path], column: str, shape: Sequence[int], rows: int) -> Statistics:
    """Compute a column's exact quantiles over all these files, holding only as many dimensions as fit."""
    size = math.prod(shape)
    found = np.empty((len(QUANTILES), size))
    at_once = max(1, _BYTES_AT_ONCE // (8 * rows))
    for first in range(0, size, at_once):
        held, row = np.empty((min(at_once, size - first), rows)), 0
        for batch in _batches(files, column):
            values = as_numbers(pa.chunked_array([batch[0]])).reshape(len(batch), size)
            held[:, row : row + len(batch)] = values[:, first : first + at_once].T
            row += len(batch)
        for place in range(len(held)):
            found[:, first + place] = np.quantile(held[place], [*QUANTILES.values()], overwrite_input=True)
        del held  # Or two would be held while the next is made.
    return dict(zip(QUANTILES, found.reshape(-1, *shape), strict=True))


def _batches(files: Sequence[Path], column: str) -> Iterator[pa.RecordBatch]:
    for path in files:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(columns=[column], use_threads=False)
