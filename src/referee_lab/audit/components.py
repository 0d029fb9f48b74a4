"""A pool's features, cut to their principal components: half a kilobyte a clip, whatever the encoder."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from referee_lab.files import replacing

Floats = NDArray[np.floating[Any]]
FITTED_ON = 2000
"""So many clips, spread over the pool, set the components."""
_COMPONENTS, _CHUNK = 256, 512


def clip_features(frames: Floats) -> Floats:
    """From a row for each keyframe."""
    return np.asarray(frames.mean(axis=0))


@dataclass(frozen=True)
class Basis:
    """Components are ((features - centre) / spread) @ axes.T. Each pool has its own."""

    centre: Floats
    spread: Floats
    axes: Floats

    @classmethod
    def fit(cls, sample: Floats) -> "Basis":
        centre, spread = sample.mean(axis=0), sample.std(axis=0)
        spread += 0.05 * spread.mean() + 1e-6
        standard = (sample - centre) / spread
        # There are fewer clips than features, so the clips' products are the smaller problem.
        variances, mixes = np.linalg.eigh(standard @ standard.T)
        kept = np.flatnonzero(variances >= 1e-5 * variances[-1])[::-1][:_COMPONENTS]
        axes = mixes[:, kept].T @ standard / np.sqrt(variances[kept, None] + 1e-12)
        return cls(centre, spread, axes.astype(np.float16).astype(np.float32))

    @classmethod
    def of(cls, arrays: Mapping[str, Floats], prefix: str = "") -> "Basis":
        return cls(*(arrays[prefix + name].astype(np.float32) for name in ("centre", "spread", "axes")))

    def arrays(self) -> dict[str, Any]:
        return {"centre": self.centre, "spread": self.spread, "axes": self.axes.astype(np.float16)}

    def components(self, features: Floats) -> Floats:
        return (features - self.centre) / self.spread @ self.axes.T

    def features(self, components: Floats) -> Floats:
        """As far as the components hold them."""
        return components @ self.axes * self.spread + self.centre


def write_components(path: Path, basis: Basis, features: Iterable[Floats], clips: int) -> None:
    """A .npy file with a row for each clip, written as the clips come, and the basis beside it."""
    with replacing(path.with_suffix(".basis.npz"), "wb") as file:
        np.savez(file, **basis.arrays())
    remaining = iter(features)
    with replacing(path, "wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (clips, len(basis.axes))}
        np.lib.format.write_array_header_1_0(file, header)
        while chunk := list(itertools.islice(remaining, _CHUNK)):
            file.write(basis.components(np.stack(chunk)).astype("<f2").tobytes())


def read_basis(path: Path, width: int) -> Basis:
    """Of the components in `path`. Features that come with no basis are their own."""
    if not (beside := path.with_suffix(".basis.npz")).exists():
        return Basis(np.zeros(width, np.float32), np.ones(width, np.float32), np.eye(width, dtype=np.float32))
    with np.load(beside) as arrays:
        return Basis.of(arrays)
