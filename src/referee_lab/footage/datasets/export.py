"""Writing chosen episodes as a new LeRobot v3.0 dataset, through lerobot's own tools."""

import importlib.util
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from referee_lab.errors import MissingExtraError, UserError
from referee_lab.footage.datasets.convert import REPO, rewrite
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.export_folder import RECORD, check_destination, write_record
from referee_lab.footage.datasets.lerobot_metadata import Span, locate_episodes
from referee_lab.footage.datasets.sources import LocalSource, Source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder, require_usable
from referee_lab.storage.files import require_disk
from referee_lab.storage.hub import call_hub

log = logging.getLogger(__name__)


def require_lerobot(purpose: str) -> None:
    if importlib.util.find_spec("lerobot") is None:
        raise MissingExtraError(purpose, "lerobot (on Python 3.12 or later)", "lerobot")


def whole_dataset(source: Source, cache: Path) -> Path:
    """lerobot works on a folder with every camera and table."""
    if source.root:
        return source.root
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {
        "repo_type": "dataset",
        "revision": source.commit,
        "cache_dir": cache / "snapshots",
    }
    files: Any = call_hub(source.name, lambda: snapshot_download(source.name, dry_run=True, **options))
    size = sum(file.file_size for file in files if file.will_download)
    log.info("%s: lerobot needs the whole dataset, %.1f MB to download.", source.name, size / 1e6)
    require_disk(cache, size)
    return Path(str(call_hub(source.name, lambda: snapshot_download(source.name, **options))))


def open_with_lerobot(root: Path) -> Any:
    # Given a folder that it cannot read, lerobot would download into it. Offline, it cannot.
    from huggingface_hub import constants

    os.environ["HF_HUB_OFFLINE"], constants.HF_HUB_OFFLINE = "1", True
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    try:
        return LeRobotDataset(REPO, root=root, return_uint8=True)
    except Exception as error:  # lerobot has no error type of its own.
        raise UserError(
            f"{root}: lerobot cannot open it ({error}). It needs a complete v3.0 dataset."
        ) from None


def export_episodes(root: Path, episodes: Sequence[Episode], destination: Path, cache: Path) -> None:
    """The earlier export, if any, is replaced only once the new one is whole."""
    check_destination(destination, root)
    catalogue, target = Catalogue.open(LocalSource(root, cache)), destination.resolve()
    scratch = target.with_name(f".{target.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with Decoder(catalogue.source) as decoder:
            left_out = dict(unexportable(catalogue, decoder, episodes))
            kept = _kept(root, episodes, left_out)
            if catalogue.version == "v3.0":
                kept.sort(key=lambda episode: episode.episode)
                _split(catalogue, root, [int(episode.episode) for episode in kept], scratch)
            else:
                log.warning("The export encodes every video again, as AV1, which loses a little detail.")
                left_out |= rewrite(catalogue, decoder, kept, scratch / "passed")
    except (UnusableEpisodeError, ValueError, KeyError, AssertionError) as error:
        raise UserError(f"{root} could not be exported: {error}. Repair or remove what this names.") from None
    write_record(scratch / "passed", [episode.episode for episode in _kept(root, kept, left_out)], left_out)
    check_destination(destination, root)  # Hours may have passed.
    shutil.rmtree(target, ignore_errors=True)
    (scratch / "passed").replace(target)
    shutil.rmtree(scratch)
    if left_out:
        first = "; ".join(f"episode {name}: {why}" for name, why in list(left_out.items())[:3])
        log.warning(
            "The export lacks %d passing episodes (%s). See %s.", len(left_out), first, destination / RECORD
        )


def _kept(root: Path, episodes: Sequence[Episode], left_out: Mapping[int | str, str]) -> list[Episode]:
    if kept := [episode for episode in episodes if episode.episode not in left_out]:
        return kept
    name, reason = next(iter(left_out.items()))
    raise UserError(f"{root}: no passing episode can be exported. Episode {name}: {reason}. Repair that.")


def _videos(catalogue: Catalogue) -> dict[str, list[Span]]:
    """The rows of each camera whose frames lie in v3.0 shards."""
    features = catalogue.info["features"] if catalogue.version == "v3.0" else {}
    cameras = [name for name, feature in features.items() if feature.get("dtype") == "video"]
    return {name: list(locate_episodes(catalogue.source, catalogue.info, name)) for name in cameras}


def unexportable(
    catalogue: Catalogue, decoder: Decoder, episodes: Sequence[Episode]
) -> Iterator[tuple[int | str, str]]:
    """An export holds every camera, though the clips came from one."""
    wanted = {episode.episode for episode in episodes}
    for camera, spans in _videos(catalogue).items():
        # Some datasets give the last frame's time as the end, throughout.
        short = all(span.stated == span.length - 1 for span in spans if not span.problem)
        for span in spans:
            if span.episode in wanted and span.stated + short != span.length:
                yield span.episode, f"{camera}: it has {span.length} rows but {span.stated} frames of video"
    for camera in catalogue.cameras():
        for view in (view for view in catalogue.episodes(camera) if view.episode in wanted):
            try:
                require_usable(catalogue.source, view)
                decoder.timeline(view)
            except UnusableEpisodeError as error:
                yield view.episode, f"{camera}: {error}"


def _split(catalogue: Catalogue, root: Path, episodes: list[int], scratch: Path) -> None:
    dataset, videos, kept = open_with_lerobot(root), _videos(catalogue), set(episodes)
    from lerobot.datasets.dataset_tools import split_dataset

    mixed = []
    for camera, spans in videos.items():
        dropped = {span.file for span in spans if span.episode not in kept}
        mixed += sorted({span.file for span in spans if span.episode in kept} & dropped)
        if any(span.episode in kept and span.stated < span.length for span in spans):
            # lerobot takes the end to lie just past the last frame.
            column, ends = f"videos/{camera}/to_timestamp", [span.stop / dataset.meta.fps for span in spans]
            dataset.meta.episodes = dataset.meta.episodes.remove_columns(column).add_column(column, ends)
    if mixed:
        log.warning(
            "%d video files, first %s, also hold episodes that are not exported. They are encoded again, "
            "which loses a little detail. The others are copied.",
            len(mixed),
            mixed[0],
        )
    split_dataset(dataset, {"passed": episodes}, scratch)
