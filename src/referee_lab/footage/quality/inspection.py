"""Runs the checks on whole episodes, and says what holds for the footage as a whole."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from referee_lab.config import Dataset
from referee_lab.config.checks import BROKEN, ColumnCheck, MeasuredCheck
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality import episodes as functions
from referee_lab.footage.quality import obstacles
from referee_lab.footage.quality.broken import Structure
from referee_lab.footage.quality.faults import Fault, Inspection
from referee_lab.footage.quality.reading import read_dataset
from referee_lab.footage.video.decoder import Decoder
from referee_lab.messages.plurals import counted


def inspect(
    dataset: Dataset,
    cache: Path,
    checks: Sequence[MeasuredCheck] = (),
    drop: Sequence[str] = (),
    episodes: Collection[int | str] | None = None,
) -> Inspection:
    """Run `broken`, and those of the checks that are about whole episodes, on a dataset.

    Args:
        drop: The patterns of `export.drop`.
        episodes: Those to inspect. With None, they are all that `dataset.shards` allows.
    """
    catalogue = Catalogue.open(open_source(dataset, cache))
    reading = read_dataset(catalogue, episodes or _in_shards(catalogue, dataset), dataset.decode_timeout)
    structure = Structure(reading, drop)
    others = [check for check in checks if check.is_of_episodes and check.name != BROKEN]
    with Decoder(catalogue.source, "pyav", dataset.decode_timeout) as decoder:
        read = functions.Episodes(reading, structure, decoder)
        faults = [fault for check in [MeasuredCheck(name=BROKEN), *others] for fault in _run(check, read)]
    causes = itertools.chain(
        obstacles.in_structure(reading, structure), obstacles.in_statistics(read, faults)
    )
    return Inspection(
        contents={str(name): own.content for name, own in reading.episodes.items()},
        faults=faults,
        notes=list(_notes(read, {check.name for check in others})),
        obstacle=next(causes, None),
        has_actions="action" in structure.shapes,
    )


def _run(check: MeasuredCheck, episodes: functions.Episodes) -> Iterator[Fault]:
    if isinstance(check, ColumnCheck):
        yield from functions.condition(check, episodes)
    else:
        yield from getattr(functions, check.name)(check, episodes)


def _in_shards(catalogue: Catalogue, dataset: Dataset) -> set[int | str] | None:
    """Name the episodes in the first `dataset.shards` video files, where that key limits them."""
    if not isinstance(dataset.shards, int):
        return None
    camera = catalogue.camera(dataset.camera or catalogue.cameras()[0])
    return {view.episode for view in catalogue.episodes(camera, dataset.shards)}


def _notes(episodes: functions.Episodes, checks: set[str]) -> Iterator[str]:
    catalogue = episodes.catalogue
    for camera in catalogue.absent_cameras():
        yield (
            f"meta/info.json declares the camera {camera}, which has no video. No episode fails for that. "
            "An export needs it under export.drop (--drop)."
        )
    if catalogue.version and not episodes.dataset.has_rows:
        yield "The dataset has no data files, so only its videos were checked."
    lacking = len([*functions.no_task(MeasuredCheck(name="no_task"), episodes)])
    if lacking and catalogue.version and "no_task" not in checks:
        has, them = ("has", "it") if lacking == 1 else ("have", "them")
        yield f"{counted(lacking, 'episode')} {has} no instruction. The check no_task would drop {them}."
