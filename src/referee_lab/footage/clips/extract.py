"""From a dataset to a folder of clips: fetch, cut batches into the cache in parallel, gather in order.

The Snakefile imports this, so what decodes is imported late.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config import Clips, Dataset, local_folder
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder, Summary
from referee_lab.footage.clips.selections import Batch, Fetched, Selection
from referee_lab.footage.datasets.episodes import (
    INFO,
    Catalogue,
    Episode,
    read_episodes,
    write_episodes,
)
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.datasets.video_files import looks_like_video
from referee_lab.footage.labels.read import Label
from referee_lab.progress import progress
from referee_lab.storage.files import files_under, read_jsonl, write_jsonl

if TYPE_CHECKING:
    from referee_lab.footage.clips.sampling import Sampler

log = logging.getLogger(__name__)
FETCHED = ("episodes.jsonl", "source.json", "labels.jsonl")
GATHERED = ("clips.jsonl", "footage.json")
"""Beside these lie the keyframes, under names that only `ClipFolder` knows."""
_LEFT_OUT_SHOWN = 3


@dataclass(frozen=True)
class Footage:
    dataset: Dataset
    clips: Clips
    selection: Selection
    cache: Path


def footage_files(dataset: Dataset, skipping: Iterable[Path]) -> list[Path]:
    """The local files that can change a clip, or the list of what is left out."""
    if (folder := local_folder(dataset.source)) is None:
        return []
    tables = (".parquet", INFO, "meta/episodes.jsonl") if (folder / INFO).is_file() else (INFO,)
    names = files_under(folder, [path.resolve() for path in skipping])
    return [folder / name for name in names if name.endswith(tables) or looks_like_video(name, folder)]


def fetch(footage: Footage, folder: Path) -> None:
    """List the episodes, read the label file, and download what is wanted whole."""
    dataset, selection = footage.dataset, footage.selection
    source = open_source(dataset, footage.cache)
    catalogue, shards = Catalogue.open(source), dataset.shards
    warnings: list[str] = []
    if labels := selection.labels(catalogue, dataset.camera, warnings.append):
        if (count := footage.clips.count) and count < len(labels):
            warnings.append(
                f"Only {count} of the {len(labels)} labels are used. Remove clips.count to use all."
            )
        episodes = list(dict.fromkeys(label.episode for label in labels))
    else:
        if shards is None and source.commit and catalogue.version == "v3.0":
            shards = 1
            log.info("Drawing from the first video shard. Set dataset.shards to all to draw from every one.")
        episodes = catalogue.episodes(catalogue.camera(dataset.camera), None if shards == "all" else shards)
    files = list(dict.fromkeys(episode.file for episode in episodes if episode.file))
    log.info("%s: %d episodes in %d files.", source.name, len(episodes), len(files))
    if isinstance(shards, int) or selection.reads_every_frame:
        source.download(files)
    else:
        source.expect_reads(min(len(episodes), selection.expected_clips(footage.clips) or len(episodes)))
    write_episodes(folder / "episodes.jsonl", episodes)
    write_jsonl(folder / "labels.jsonl", map(asdict, labels))
    for warning in warnings:
        log.warning("%s", warning)
    Summary(source.name, source.commit, dataset.attribution, warnings=warnings).write(folder / "source.json")


def _read_fetched(folder: Path) -> Fetched:
    labels = [
        Label(episode=Episode(**row.pop("episode")), **row) for row in read_jsonl(folder / "labels.jsonl")
    ]
    return Fetched(read_episodes(folder / "episodes.jsonl"), labels)


@contextmanager
def _sampler(footage: Footage) -> Iterator["Sampler"]:
    from referee_lab.footage.clips.cut import Cutter
    from referee_lab.footage.clips.sampling import Sampler
    from referee_lab.footage.video.decoder import Decoder

    source = open_source(footage.dataset, footage.cache)
    with Decoder(source, footage.dataset.decoder, footage.dataset.decode_timeout) as decoder:
        yield Sampler(Cutter(source, decoder, footage.clips, footage.cache), footage.clips)


def cut_batch(footage: Footage, fetched: Path, batch: int, batches: int, output: Path) -> None:
    with _sampler(footage) as sampler, progress("clips", None) as bar:
        for _ in footage.selection.cut_ahead(sampler, _read_fetched(fetched), Batch(batch, batches)):
            bar.update()
    sampler.losses.hand_on(output)


def gather_clips(footage: Footage, fetched: Path, parts: Sequence[Path], folder: Path) -> None:
    clips, listed = ClipFolder(folder), _read_fetched(fetched)
    with _sampler(footage) as sampler:
        for part in parts:
            sampler.losses.take_over(part)
        for episode in listed.episodes:
            if episode.problem:
                sampler.losses.add(episode, episode.problem)
        count = clips.write(footage.selection.draw(sampler, listed))
    source, left_out = Summary.read(fetched / "source.json"), sampler.losses.rows()
    for row in left_out[:_LEFT_OUT_SHOWN]:
        when = "" if row.start is None else f" from {row.start:g} to {row.end:g} s"
        log.warning("Episode %s is left out%s: %s.", row.episode, when, row.reason)
    if not count:
        cause = (
            Counter(row.reason for row in left_out).most_common(1)[0][0] if left_out else "it is too short"
        )
        raise UserError(
            f"{source.dataset} gave no clip. The commonest cause: {cause}. "
            "Check dataset.camera, and that the videos play."
        )
    warnings = list(source.warnings)
    if not listed.labels and count < (wanted := footage.selection.expected_clips(footage.clips) or 0):
        warnings.append(f"The footage holds only {count} of the {wanted} clips wanted.")
        log.warning("%s", warnings[-1])
    log.info("%d clips. Episodes or stretches left out: %d.", count, len(left_out))
    replace(source, left_out=left_out, warnings=warnings).write(clips.summary_file)
