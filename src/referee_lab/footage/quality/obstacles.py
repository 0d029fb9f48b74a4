"""Finds what keeps `lerobot-train` from a dataset as a whole, whichever of its episodes are listed."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from referee_lab.footage.datasets.lerobot_metadata import STATISTICS
from referee_lab.footage.quality import signals
from referee_lab.footage.quality.broken import Structure, declared_shape
from referee_lab.footage.quality.episodes import Episodes
from referee_lab.footage.quality.faults import Fault
from referee_lab.footage.quality.reading import DatasetReading
from referee_lab.footage.quality.row_facts import NUMBERING

TRAINABLE = "v3.0"
_FAR_OUTSIDE = 10
_LOCATING = {"dataset_from_index", "dataset_to_index"}


def in_structure(dataset: DatasetReading, structure: Structure) -> Iterator[str]:
    """Yield each cause for which lerobot cannot open the dataset, as a clause. An export has none of them."""
    catalogue = dataset.catalogue
    if catalogue.version != TRAINABLE:
        yield f"it is {catalogue.version or 'plain video'}, and lerobot reads only {TRAINABLE}"
        return
    if not dataset.has_rows:
        yield "it has no data files"
        return
    for path in dataset.unreadable_files:
        yield f"lerobot opens every data file, and {path} is damaged"
    for camera in catalogue.absent_cameras():
        yield f"it declares the camera {camera}, which has no video"
    features = {
        name: about for name, about in catalogue.info["features"].items() if about.get("dtype") != "video"
    }
    for name in dict.fromkeys([*features, *structure.shapes, *NUMBERING]):
        if name not in features or name not in structure.shapes:
            yield f"the column {name} is not in both meta/info.json and the data files"
        elif (declared := declared_shape(features[name])) and declared != structure.shapes[name]:
            yield f"meta/info.json gives {name} {declared}, and it holds {structure.shapes[name]}"
    if any(dict(layout).keys() != structure.shapes.keys() for layout in dataset.layouts):
        yield "lerobot opens every data file, and their columns differ"
    times = {f"videos/{camera}/from_timestamp" for own in dataset.episodes.values() for camera in own.videos}
    if lacking := (_LOCATING | times | {"data/file_index"}) - dataset.entry_columns:
        yield f"meta/episodes lacks the column {min(lacking)}"


def in_statistics(episodes: Episodes, faults: Sequence[Fault]) -> Iterator[str]:
    """Yield why the dataset's statistics, which also count the episodes that fail, would mislead a policy."""
    source = episodes.catalogue.source
    try:
        with source.open(STATISTICS) as file:
            stored = json.loads(file.read())
        columns = {name: stored[name] for name, _ in episodes.dimensions if name in stored}
        figures = {
            name: {key: np.ravel(value).astype(float) for key, value in own.items()}
            for name, own in columns.items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
        yield f"it has no readable {STATISTICS}, by which a policy normalises its inputs"
        return
    widest = episodes.usual(signals.RANGE).max(initial=0)
    leaping = {fault.column for fault in faults if fault.check == "jumps"}
    for name, own in figures.items():
        if not all(np.isfinite(values).all() for values in own.values()):
            yield f"the statistics of {name} in {STATISTICS} are not finite"
        elif name in leaping and np.max(own.get("max", 0) - own.get("min", 0)) > _FAR_OUTSIDE * widest:
            yield f"the statistics of {name} in {STATISTICS} count a leap, and would scale it wrongly"
