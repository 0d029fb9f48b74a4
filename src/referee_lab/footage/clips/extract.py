"""Turns a dataset into a folder of clips: fetch, cut batches into the cache in parallel, gather in order.

The Snakefile imports this, so what decodes is imported late.
"""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config import Clips, Dataset, local_folder
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder, Cut, Summary
from referee_lab.footage.clips.selections import Batch, Listing, Selection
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
from referee_lab.messages.progress import progress
from referee_lab.storage.files import files_under, read_jsonl, write_jsonl

if TYPE_CHECKING:
    from referee_lab.footage.clips.cut import Cutter

log = logging.getLogger(__name__)
FETCHED = ("episodes.jsonl", "source.json", "labels.jsonl")
GATHERED = ("clips.jsonl", "footage.json")
"""Beside these lie the keyframes, under names that only `ClipFolder` knows."""
_LEFT_OUT_SHOWN = 3


@dataclass(frozen=True)
class Footage:
    """Says which clips are wanted, and of what."""

    dataset: Dataset
    clips: Clips
    selection: Selection
    cache: Path
    camera: str | None = None
    """Another camera than the dataset's. It gets the same episodes, whatever files they lie in."""
    without: tuple[str, ...] = ()
    """Episodes that are passed over, as text."""
    first_shard_by_default: bool = False
    """Whether a Hub dataset with no `shards` means its first video file, as it does for any sample."""


def footage_files(dataset: Dataset, skipping: Iterable[Path]) -> list[Path]:
    """List the local files that can change a clip, or the list of what is left out."""
    if (folder := local_folder(dataset.source)) is None:
        return []
    tables = (".parquet", INFO, "meta/episodes.jsonl") if (folder / INFO).is_file() else (INFO,)
    names = files_under(folder, [path.resolve() for path in skipping])
    return [folder / name for name in names if name.endswith(tables) or looks_like_video(name, folder)]


def _shards(footage: Footage, catalogue: Catalogue) -> int | None:
    """Return how many video files are read, or None for all."""
    if footage.dataset.shards is not None:
        return None if footage.dataset.shards == "all" else footage.dataset.shards
    is_on_hub = catalogue.source.commit is not None
    if (
        is_on_hub
        and catalogue.version == "v3.0"
        and (footage.selection.is_sample or footage.first_shard_by_default)
    ):
        log.info("Drawing from the first video shard. Set dataset.shards to all to draw from every one.")
        return 1
    return None


def _episodes(footage: Footage, catalogue: Catalogue, shards: int | None) -> list[Episode]:
    camera = catalogue.camera(footage.camera or footage.dataset.camera)
    if footage.camera and shards:
        counted = catalogue.camera(footage.dataset.camera or catalogue.cameras()[0])
        wanted = {episode.episode for episode in catalogue.episodes(counted, shards)}
        episodes = [episode for episode in catalogue.episodes(camera) if episode.episode in wanted]
    else:
        episodes = catalogue.episodes(camera, shards)
    passed_over = set(footage.without)
    if new := [episode for episode in episodes if str(episode.episode) not in passed_over]:
        return new
    raise UserError(f"{catalogue.source.name} holds no new episode. Run this again when it has gained some.")


def _skipped_line(skipped: Sequence[str]) -> str:
    more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
    return f"Skipped as deleted files, previews or a camera's small copies: {skipped[0]}{more}."


def fetch(footage: Footage, folder: Path) -> None:
    """List the episodes, read the label file, and download what is wanted whole."""
    dataset, selection = footage.dataset, footage.selection
    source = open_source(dataset, footage.cache)
    catalogue, shards = Catalogue.open(source), None if dataset.shards == "all" else dataset.shards
    warnings: list[str] = []
    if labels := selection.labels(catalogue, dataset.camera, warnings.append):
        if (count := footage.clips.count) and count < len(labels):
            warnings.append(
                f"Only {count} of the {len(labels)} labels are used. Remove clips.count to use all."
            )
        episodes = list(dict.fromkeys(label.episode for label in labels))
    else:
        shards = _shards(footage, catalogue)
        episodes = _episodes(footage, catalogue, shards)
        if skipped := catalogue.skipped():
            warnings.append(_skipped_line(skipped))
    files = list(dict.fromkeys(episode.file for episode in episodes if episode.file))
    log.info("%s: %d episodes in %d files.", source.name, len(episodes), len(files))
    if shards or selection.reads_every_frame:
        source.download(files)
    else:
        source.expect_reads(min(len(episodes), selection.expected_clips(footage.clips) or len(episodes)))
    write_episodes(folder / "episodes.jsonl", episodes)
    write_jsonl(folder / "labels.jsonl", map(asdict, labels))
    for warning in warnings:
        log.warning("%s", warning)
    Summary(source.name, source.commit, dataset.attribution, warnings=warnings).write(folder / "source.json")


def _read_listing(folder: Path) -> Listing:
    labels = [
        Label(episode=Episode(**row.pop("episode")), **row) for row in read_jsonl(folder / "labels.jsonl")
    ]
    return Listing(read_episodes(folder / "episodes.jsonl"), labels)


@contextmanager
def _cutter(footage: Footage) -> Iterator["Cutter"]:
    from referee_lab.footage.clips.cut import Cutter
    from referee_lab.footage.video.decoder import Decoder

    source = open_source(footage.dataset, footage.cache)
    tagged_colours = footage.clips.colours == "tagged"
    with Decoder(source, footage.dataset.decoder, footage.dataset.decode_timeout, tagged_colours) as decoder:
        yield Cutter(source, decoder, footage.clips, footage.cache)


def _with_progress(cuts: Iterable[Cut]) -> Iterator[Cut]:
    with progress("clips", None) as bar:
        for cut in cuts:
            yield cut
            bar.update()


def cut_batch(footage: Footage, fetched: Path, batch: int, batches: int, output: Path) -> None:
    """Cut one of `batches` shares of the clips into the cache, and write its failures to `output`."""
    with _cutter(footage) as cutter:
        cuts = footage.selection.cut_share(cutter, _read_listing(fetched), Batch(batch, batches))
        deque(_with_progress(cuts), maxlen=0)
    cutter.losses.hand_on(output)


def _distinct_clips(clips: ClipFolder) -> int:
    return sum({clip.episode: clip.episode_clips for clip in clips}.values())


def gather_clips(footage: Footage, fetched: Path, parts: Sequence[Path], folder: Path) -> None:
    """Write the selected clips to `folder`, cutting those that no batch has. `parts` are the batches'."""
    clips, listed = ClipFolder(folder), _read_listing(fetched)
    with _cutter(footage) as cutter:
        for part in parts:
            cutter.losses.take_over(part)
        for episode in listed.episodes:
            if episode.problem:
                cutter.losses.add(episode, episode.problem)
        count = clips.write(_with_progress(footage.selection.draw(cutter, listed)))
    source, left_out = Summary.read(fetched / "source.json"), cutter.losses.rows()
    for row in left_out[:_LEFT_OUT_SHOWN]:
        when = "" if row.start is None else f" from {row.start:g} to {row.end:g} s"
        log.warning("Episode %s is left out%s: %s.", row.episode, when, row.reason)
    if not count:
        cause = (
            Counter(row.reason for row in left_out).most_common(1)[0][0] if left_out else "it is too short"
        )
        raise UserError(
            f"{source.dataset} gave no clip. The commonest cause: {cause}. "
            "Check the camera, and that the videos play."
        )
    warnings = list(source.warnings)
    if not listed.labels and count < (wanted := footage.selection.expected_clips(footage.clips) or 0):
        warnings.append(f"The footage holds only {count} of the {wanted} clips wanted.")
        log.warning("%s", warnings[-1])
    if footage.selection.is_sample and not listed.labels and count > (distinct := _distinct_clips(clips)):
        warnings.append(
            f"The sample has {count} clips, but its footage holds only {distinct} that do not overlap. "
            "More episodes would add more than more clips."
        )
        log.warning("%s", warnings[-1])
    log.info("Clips: %d. Episodes or stretches left out: %d.", count, len(left_out))
    replace(source, left_out=left_out, warnings=warnings).write(clips.summary_file)
