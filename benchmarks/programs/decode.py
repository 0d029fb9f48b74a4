"""Decodes the wanted frames with one of our decoders or with LeRobotDataset, and prints what it cost."""

import json
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import LocalSource
from referee_lab.footage.export.lerobot_check import open_with_lerobot
from referee_lab.footage.video.decoder import Decoder

Frames = Callable[[int, list[int]], Iterable[Any]]


def ours(library: str, root: Path, camera: str) -> tuple[str, Frames]:
    source = LocalSource(root, Path("cache"))
    episodes, decoder = Catalogue.open(source).episodes(camera), Decoder(source, library)
    return f"ours, decoder: {library}", lambda episode, indices: decoder.frames(episodes[episode], indices)


def lerobot(root: Path, camera: str) -> tuple[str, Frames]:
    from lerobot.utils.import_utils import get_safe_default_video_backend

    dataset = open_with_lerobot(root)
    firsts = list(dataset.meta.episodes["dataset_from_index"])
    return f"LeRobotDataset, on {get_safe_default_video_backend()}", lambda episode, indices: [
        dataset[firsts[episode] + index][camera].permute(1, 2, 0).numpy() for index in indices
    ]


def cpu_seconds() -> float:
    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


if __name__ == "__main__":
    library, root, camera = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    wanted = json.loads(Path(sys.argv[4]).read_bytes())
    name, frames = lerobot(root, camera) if library == "lerobot" else ours(library, root, camera)
    frames(*wanted[0])
    began = cpu_seconds()
    for clip in wanted:
        frames(*clip)
    cpu, pixels = cpu_seconds() - began, 0
    for clip in wanted:
        pixels = zlib.crc32(np.stack(list(frames(*clip))).tobytes(), pixels)
    print(json.dumps({"name": name, "cpu": cpu, "pixels": pixels}))
