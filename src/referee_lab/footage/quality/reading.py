"""Reads each episode's rows and videos once, for the audit and the export alike."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.lerobot_metadata import episode_rows
from referee_lab.footage.datasets.rows import UNREADABLE
from referee_lab.footage.datasets.tasks import read_tasks
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality.row_facts import SUCCESS_COLUMN, WHOLE_FILE, RowFacts, RowReader, first_line
from referee_lab.footage.quality.video_facts import VideoFacts, video_facts
from referee_lab.footage.video.decoder import Decoder
from referee_lab.messages.progress import progress
from referee_lab.storage.files import digest

_CONTENT_LENGTH = 24
_PLACING = ("episode_index", "length", "dataset_from_index", "dataset_to_index", "_timestamp")


@dataclass(slots=True)
class EpisodeReading:
    """Holds what one episode's files are like."""

    episode: int | str
    views: dict[str, Episode] = field(default_factory=dict)
    """For each camera."""
    videos: dict[str, VideoFacts] = field(default_factory=dict)
    """For each camera that has video."""
    place: int | None = None
    entry: Mapping[str, Any] = field(default_factory=dict)
    """Its place in the table of episodes, and what that says of its rows, its times and its success."""
    stated_file: str | None = None
    data_file: str | None = None
    """The file that the metadata names for its rows, and the one that holds them."""
    rows: RowFacts | None = None
    strays: tuple[str, ...] = ()
    """The other files in which other rows carry its number."""
    tasks: tuple[str | None, ...] = ()
    """The text of each task that its rows name, or None where the table lacks it."""

    @property
    def content(self) -> str:
        """Hash its rows, tasks and video. Its number and the files that hold it are no part of that."""
        videos = {camera: facts.content for camera, facts in self.videos.items()}
        return digest(self.rows and self.rows.content, self.tasks, videos)[:_CONTENT_LENGTH]


@dataclass
class DatasetReading:
    """Holds the readings of some episodes, and what they have in common."""

    catalogue: Catalogue
    episodes: dict[int | str, EpisodeReading]
    has_rows: bool = False
    """It is false for plain videos, and for a copy of a dataset's videos alone."""
    entry_columns: set[str] = field(default_factory=set)
    """The columns of the table of episodes."""
    task_places: dict[int, int] = field(default_factory=dict)
    """Where each task's number stands in the table of tasks."""
    unreadable_files: dict[str, str] = field(default_factory=dict)
    """The data files that cannot be opened, with the cause."""
    layouts: Counter[tuple[tuple[str, str], ...]] = field(default_factory=Counter)
    """How many episodes have each set of columns and shapes. Those in orphaned files count as 0."""


def read_dataset(
    catalogue: Catalogue, episodes: Collection[int | str] | None = None, decode_timeout: float = 60
) -> DatasetReading:
    """Read these episodes, or all. Only files that are new to the cache are opened."""
    readings: dict[int | str, EpisodeReading] = {}
    for camera in catalogue.cameras():
        for view in catalogue.episodes(camera):
            if episodes is None or view.episode in episodes:
                readings.setdefault(view.episode, EpisodeReading(view.episode)).views[camera] = view
    dataset = DatasetReading(catalogue, readings)
    if catalogue.version:
        _read_entries(dataset)
        _read_rows(dataset)
    _read_videos(dataset, decode_timeout)
    return dataset


def _read_entries(dataset: DatasetReading) -> None:
    catalogue = dataset.catalogue
    for place, (_, row) in enumerate(episode_rows(catalogue.source, catalogue.info)):
        dataset.entry_columns.update(row)
        if (reading := dataset.episodes.get(row.get("episode_index", ""))) and reading.place is None:
            reading.place = place
            reading.entry = {
                k: v for k, v in row.items() if k.endswith(_PLACING) or SUCCESS_COLUMN.fullmatch(k)
            }


def _read_rows(dataset: DatasetReading) -> None:
    catalogue, source = dataset.catalogue, dataset.catalogue.source
    stated, shares_files = catalogue.data_files(), catalogue.version == "v3.0"
    paths = {stated[episode] for episode in dataset.episodes if episode in stated}
    if shares_files and source.root:  # lerobot loads every such file, whatever the metadata says.
        paths |= {path for path in source.list("data") if path.endswith(".parquet") and path.count("/") == 2}
    present = sorted(filter(source.exists, paths))
    dataset.has_rows = bool(present) or any(path.endswith(".parquet") for path in source.list("data"))
    if not dataset.has_rows:
        return
    reader, texts = RowReader(catalogue), _task_texts(catalogue)
    dataset.task_places = {number: place for place, number in enumerate(texts)}
    held: dict[int | str, dict[str, RowFacts]] = defaultdict(dict)
    owners = {path: episode for episode, path in stated.items()}
    with progress("reading rows", len(present), "file") as bar:
        for path in present:
            try:
                for number, facts in reader.facts(path).items():
                    held[owners.get(path, number) if number == WHOLE_FILE else number][path] = facts
                    if not facts.unreadable:
                        dataset.layouts.setdefault(tuple(facts.shapes.items()), 0)
            except UnusableEpisodeError as error:
                dataset.unreadable_files[path] = str(error)
            bar.update()
    for episode, reading in dataset.episodes.items():
        reading.stated_file = stated.get(episode)
        _settle_rows(reading, held.get(episode, {}))
        if reading.rows and not reading.rows.unreadable:
            reading.tasks = tuple(texts.get(number) for number in reading.rows.tasks)
            dataset.layouts[tuple(reading.rows.shapes.items())] += 1


def _settle_rows(reading: EpisodeReading, held: Mapping[str, RowFacts]) -> None:
    """Take an episode's rows from the stated file or else, if their numbers allow no other, from another."""
    numbers = reading.entry.get("dataset_from_index"), reading.entry.get("length")
    fitting = [path for path, rows in held.items() if (rows.firsts.get("index"), rows.count) == numbers]
    if reading.stated_file in held:
        reading.data_file = reading.stated_file
    elif len({held[path].content for path in fitting}) == 1:
        reading.data_file = fitting[0]
    if reading.data_file:
        own = reading.rows = held[reading.data_file]
        reading.strays = tuple(path for path, rows in held.items() if rows != own)


def _task_texts(catalogue: Catalogue) -> dict[int, str]:
    try:
        return {number: row["task"] for number, row in read_tasks(catalogue.source).items()}
    except (*UNREADABLE, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{catalogue.source.name}/meta has no readable tasks.parquet or tasks.jsonl "
            f"({first_line(error)}). Restore it from where the dataset came from."
        ) from None


def _read_videos(dataset: DatasetReading, decode_timeout: float) -> None:
    source, readings = dataset.catalogue.source, dataset.episodes
    views = [view for own in readings.values() for view in own.views.values() if view.layout != "images"]
    decoder = Decoder(source, "pyav", decode_timeout)
    with decoder, progress("reading videos", len(views), "episode") as bar:
        for view, facts in video_facts(source, views, decoder):
            readings[view.episode].videos[view.camera] = facts
            bar.update()
