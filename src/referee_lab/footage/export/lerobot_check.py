"""Compares keyframes with what LeRobotDataset returns for the same episode, frame and crop."""

import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.keyframes import JPEG_QUALITY, keyframe_image
from referee_lab.footage.datasets.sources import Source
from referee_lab.storage.files import require_disk
from referee_lab.storage.hub import call_hub

log = logging.getLogger(__name__)
# Decoders may convert colours differently by a level or two. A neighbouring frame differs by far more.
MAX_MEAN_DIFFERENCE = 1.0


def whole_dataset(source: Source, cache: Path) -> Path:
    """Return the folder with every camera and table, after downloading them if they are on the Hub."""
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
    log.info("%s: this needs the whole dataset, %.1f MB to download.", source.name, size / 1e6)
    require_disk(cache, size)
    return Path(str(call_hub(source.name, lambda: snapshot_download(source.name, **options))))


def open_with_lerobot(root: Path) -> Any:
    """Open a folder as a LeRobotDataset. Offline, or lerobot would download into one that it cannot read."""
    from huggingface_hub import constants

    os.environ["HF_HUB_OFFLINE"], constants.HF_HUB_OFFLINE = "1", True
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    try:
        return LeRobotDataset("local/dataset", root=root, return_uint8=True)
    except Exception as error:  # lerobot has no error type of its own.
        raise UserError(
            f"{root}: lerobot cannot open it ({error}). It needs a complete v3.0 dataset."
        ) from None


def mismatches(dataset: Any, folder: ClipFolder, max_side: int) -> Iterator[str]:
    """Name each keyframe that is not the picture that lerobot gives."""
    for clip in folder:
        first = dataset.meta.episodes[int(clip.episode)]["dataset_from_index"]
        for index, ours in zip(clip.frame_indices, folder.frames(clip), strict=True):
            pixels = dataset[first + index][clip.camera].permute(1, 2, 0).numpy()
            pixels = pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)
            keyframe_image(pixels, clip.crop, max_side).save(
                theirs := io.BytesIO(), "JPEG", quality=JPEG_QUALITY
            )
            a, b = (np.asarray(Image.open(file), dtype=float) for file in (io.BytesIO(ours), theirs))
            if a.shape != b.shape or np.abs(a - b).mean() > MAX_MEAN_DIFFERENCE:
                yield f"{clip.id} (episode {clip.episode}, frame {index})"
