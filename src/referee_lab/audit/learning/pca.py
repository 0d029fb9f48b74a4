"""A pool's features, cut to their principal components: about half a kilobyte a clip, whatever the encoder.

Features come in views, such as one for each depth of the encoder. Each view keeps components of its own,
so that the learner can weigh it by how much it tells about the question.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Probe
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.encoder import torch_precision
from referee_lab.models.features import clip_features, precision_of
from referee_lab.storage.files import replacing

Floats = NDArray[np.floating[Any]]
Views = Sequence[Floats]
FITTED_ON = 2000
"""So many clips, spread over the pool, set the components."""
_COMPONENTS = (128, 128, 32, 32)
"""For each of `views_of`."""
_LEAST_VARIANCE = 1e-5
"""As a share of the first component's. Below it there is only rounding."""
_CHUNK = 256


def views_of(depths: Sequence[Floats]) -> Views:
    """Turn a row for each keyframe into views: how a clip looks, how it changed, and what moved."""
    looks = [depth.mean(axis=0) for depth in depths]
    frames = np.hstack(depths)
    return looks if len(frames) == 1 else [*looks, frames[-1] - frames[0], frames.std(axis=0)]


class View(NamedTuple):
    """Its components are ((features - centre) / spread) @ axes.T, and their variances add up to 1."""

    centre: Floats
    spread: Floats
    axes: Floats

    @classmethod
    def fit(cls, sample: Floats, components: int) -> "View":
        """Standardise a sample of features, and find its principal axes."""
        from sklearn.decomposition import PCA  # Slow to import, and only the job that fits needs it.

        centre, spread = sample.mean(axis=0), sample.std(axis=0)
        spread += 0.05 * spread.mean() + 1e-3
        with np.errstate(divide="ignore", invalid="ignore"):  # A single clip, or clips that are all alike.
            pca = PCA(min(components, *sample.shape), random_state=0).fit((sample - centre) / spread)
        squares = np.square(pca.singular_values_)
        kept = squares >= _LEAST_VARIANCE * squares[0]
        spread *= max(1, np.sqrt(squares[kept].sum() / len(sample)))
        return cls(centre, spread, pca.components_[kept].astype(np.float16).astype(np.float32))

    def components(self, features: Floats) -> Floats:
        return (features - self.centre) / self.spread @ self.axes.T


@dataclass(frozen=True)
class PrincipalAxes:
    """The principal axes of every view. Each pool has its own."""

    views: Sequence[View]

    @classmethod
    def fit(cls, sample: Iterable[Views]) -> "PrincipalAxes":
        by_view = zip(zip(*sample, strict=True), _COMPONENTS, strict=False)
        return cls([View.fit(np.stack(rows), components) for rows, components in by_view])

    @classmethod
    def of(cls, arrays: Mapping[str, Floats], prefix: str = "") -> "PrincipalAxes":
        """Read back what `arrays` wrote."""
        numbers = itertools.takewhile(lambda number: f"{prefix}{number}.axes" in arrays, itertools.count())
        return cls(
            [View(*(arrays[f"{prefix}{n}.{f}"].astype(np.float32) for f in View._fields)) for n in numbers]
        )

    def arrays(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}{number}.{name}": array.astype(np.float16 if name == "axes" else np.float32)
            for number, view in enumerate(self.views)
            for name, array in view._asdict().items()
        }

    @property
    def view_of(self) -> NDArray[np.intp]:
        """The number of each component's view."""
        return np.repeat(np.arange(len(self.views)), [len(view.axes) for view in self.views])

    def _columns(self, components: Floats) -> list[Floats]:
        return [components[..., self.view_of == number] for number in range(len(self.views))]

    def components(self, clips: Sequence[Views]) -> Floats:
        by_view = zip(self.views, zip(*clips, strict=True), strict=True)
        return np.hstack([view.components(np.stack(rows)) for view, rows in by_view])

    def taken_over(self, components: Floats, theirs: "PrincipalAxes") -> Floats:
        """Convert another pool's components to this basis. A view that it lacks is taken to be average."""
        ours = np.zeros((len(components), len(self.view_of)), np.float32)
        pairs = zip(self.views, theirs.views, theirs._columns(components), strict=False)
        for number, (own, other, columns) in enumerate(pairs):
            turn = other.axes * other.spread / own.spread @ own.axes.T
            ours[:, self.view_of == number] = columns @ turn + own.components(other.centre)
        return ours

    def distance(self, other: "PrincipalAxes") -> float:
        """Return the squared distance between two pools' average clips, over this pool's variance."""
        pairs = zip(self.views, other.views, strict=False)
        return float(
            np.mean([np.square((own.centre - theirs.centre) / own.spread).sum() for own, theirs in pairs])
        )

    def on_features(self, weights: Floats) -> tuple[Floats, Floats]:
        """Convert weights on the components to weights and intercepts on the encoder's features."""
        pairs = zip(self.views, self._columns(weights.T), strict=True)
        direct = np.hstack([own @ view.axes / view.spread for view, own in pairs]).T
        return direct, -np.hstack([view.centre for view in self.views]) @ direct


def write_pool_components(
    path: Path, probe: Probe, cache: Path, folder: ClipFolder, parts: Sequence[Path]
) -> None:
    """Fit a basis to a sample of the folder's features, and write every clip's components to `path`."""
    clips = len(folder)
    sample = clip_features(probe, cache, folder, parts, step=math.ceil(clips / FITTED_ON))
    basis = PrincipalAxes.fit(map(views_of, sample))
    features = map(views_of, clip_features(probe, cache, folder, parts))
    write_components(path, basis, features, clips, precision_of(parts))


def write_components(
    path: Path, basis: PrincipalAxes, features: Iterable[Views], clips: int, precision: str | None = None
) -> None:
    """Write a .npy file with a row for each clip, as the clips come, and the basis beside it."""
    with replacing(path.with_suffix(".basis.npz"), "wb") as file:
        np.savez(file, precision=precision or torch_precision(), **basis.arrays())
    remaining = iter(features)
    with replacing(path, "wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": (clips, len(basis.view_of))}
        np.lib.format.write_array_header_1_0(file, header)
        while chunk := list(itertools.islice(remaining, _CHUNK)):
            file.write(basis.components(chunk).astype("<f2").tobytes())


class Components:
    """A file of components. It is mapped only while it is read, so a million rows are never in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.clips, width = np.load(path, mmap_mode="r").shape
        self._shift, self._scale = np.zeros(width, np.float32), np.ones(width, np.float32)
        self.precision = torch_precision()
        """Of the encoder that gave the features."""
        if (beside := path.with_suffix(".basis.npz")).exists():
            with np.load(beside) as arrays:
                self.basis = PrincipalAxes.of(arrays)
                self.precision = str(arrays.get("precision", self.precision))
        else:  # Features that come with no basis are their own components, once centred and scaled.
            sample = self.sample()
            self._shift, self._scale = (
                sample.mean(axis=0),
                self._scale * np.sqrt(sample.var(axis=0).sum() or 1),
            )
            self.basis = PrincipalAxes([View(self._shift, self._scale, np.eye(width, dtype=np.float32))])

    def __getitem__(self, rows: NDArray[np.intp]) -> Floats:
        # Touching a row maps its neighbours too, so scattered rows are read a few at a time.
        parts = np.array_split(rows, len(rows) // _CHUNK + 1)
        stored = np.concatenate(
            [np.load(self._path, mmap_mode="r")[part] for part in parts], dtype=np.float32
        )
        return np.asarray((stored - self._shift) / self._scale)

    def sample(self) -> Floats:
        """Return the rows of up to `FITTED_ON` clips, spread evenly."""
        return self[np.arange(0, self.clips, math.ceil(self.clips / FITTED_ON))]
