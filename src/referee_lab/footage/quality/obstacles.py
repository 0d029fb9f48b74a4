"""Finds what keeps `lerobot-train` from opening a dataset at all, whichever of its episodes are listed."""

from collections.abc import Iterator

from referee_lab.footage.quality.broken import Structure, declared_shape
from referee_lab.footage.quality.reading import DatasetReading
from referee_lab.footage.quality.row_facts import NUMBERING

TRAINABLE, STATISTICS = "v3.0", "meta/stats.json"
_LOCATING = {"dataset_from_index", "dataset_to_index"}


def obstacles(dataset: DatasetReading, structure: Structure) -> Iterator[str]:
    """Yield each cause, as a clause. An export has none of them."""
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
    if not catalogue.source.exists(STATISTICS):
        yield f"it has no {STATISTICS}, by which a policy normalises its inputs"
