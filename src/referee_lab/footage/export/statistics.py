"""Computes the statistics by which lerobot normalises each feature, for an episode and for a dataset."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Statistics = dict[str, Values]
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_PIXELS_A_SIDE = 64


def of_rows(values: Values) -> Statistics:
    """Summarise each dimension over the first axis."""
    quantiles = np.quantile(values, list(_QUANTILES.values()), axis=0)
    return {
        "min": values.min(axis=0),
        "max": values.max(axis=0),
        "mean": values.mean(axis=0),
        "std": values.std(axis=0),
        "count": np.array([len(values)]),
        **dict(zip(_QUANTILES, quantiles, strict=True)),
    }


def of_pictures(pictures: Sequence[NDArray[np.generic]], frames: int) -> Statistics:
    """Summarise each channel over a grid of pixels, in a sample of that many frames. 8 bits become 0 to 1."""
    step = max(1, max(pictures[0].shape[:2]) // _PIXELS_A_SIDE)
    grids = [np.atleast_3d(picture[::step, ::step]) for picture in pictures]
    pixels = np.concatenate([grid.reshape(-1, grid.shape[2], 1, 1) for grid in grids]).astype(np.float64)
    if pictures[0].dtype == np.uint8:
        pixels /= 255
    return of_rows(pixels) | {"count": np.array([frames])}


def merged(first: Mapping[str, Values], second: Mapping[str, Values]) -> Statistics:
    """Pool two summaries. As in lerobot, a quantile is their weighted mean, and the rest are exact."""
    count = first["count"] + second["count"]
    share = float(first["count"][0] / count[0])
    pooled = {name: share * first[name] + (1 - share) * second[name] for name in ("mean", *_QUANTILES)}
    within = share * first["std"] ** 2 + (1 - share) * second["std"] ** 2
    between = share * (1 - share) * (first["mean"] - second["mean"]) ** 2
    return {
        "min": np.minimum(first["min"], second["min"]),
        "max": np.maximum(first["max"], second["max"]),
        "std": np.sqrt(within + between),
        "count": count,
        **pooled,
    }
