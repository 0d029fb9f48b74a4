"""Plants dark, frozen, blurred and blown-out stretches in real footage, and encodes it again."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image, ImageFilter

from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import LocalSource
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.images import Pixels
from referee_lab.footage.video.timeline import tiles
from referee_lab.storage.files import read_json, write_json
from tests.support.studies import shared_data
from tests.support.videos import write_video

DEFECTS = ("dark", "frozen", "blurred", "blank")
CLIP_SECONDS = 2
_FEWEST_CLIPS = 3
# lerobot's own settings, and x264's quality by default.
ENCODERS: dict[str, dict[str, Any]] = {
    "libsvtav1": {"g": 2, "crf": 30, "preset": 12},
    "libx264": {"crf": 23, "preset": "veryfast"},
}


class Sample(NamedTuple):
    """Names some episodes of one camera of the sample footage."""

    dataset: str
    camera: str | None
    episodes: slice
    codec: str

    def __str__(self) -> str:
        return "-".join(str(part) for part in (self.dataset, self.camera, self.episodes.start) if part)

    def catalogue(self, scratch: Path) -> Catalogue:
        return Catalogue.open(LocalSource(shared_data(self.dataset), scratch / "hashes"))

    def listed(self, scratch: Path) -> list[Episode]:
        catalogue = self.catalogue(scratch)
        return catalogue.episodes(catalogue.camera(self.camera))[self.episodes]


def with_defect(frames: Sequence[Pixels], span: range, defect: str, rng: np.random.Generator) -> list[Pixels]:
    """Spoil a span: to 2% to 12% of its light, by holding its first frame, by a Gaussian blur, or to white.

    The blur's standard deviation is 0.5% to 1.5% of the width, and at least 1.5 pixels.
    Dark and white frames keep some sensor noise.
    """
    gain, radius = rng.uniform(0.02, 0.12), max(1.5, rng.uniform(0.005, 0.015) * frames[0].shape[1])

    def spoiled(frame: Pixels) -> Pixels:
        if defect == "frozen":
            return frames[span.start]
        if defect == "blurred":
            return np.asarray(Image.fromarray(frame).filter(ImageFilter.GaussianBlur(radius)))
        light = gain * frame if defect == "dark" else 250 + gain / 4 * frame
        dim: Pixels = (light + rng.normal(0, 1.5, (*frame.shape[:2], 1))).clip(0, 255).astype(np.uint8)
        return dim

    return [spoiled(frame) if index in span else frame for index, frame in enumerate(frames)]


def planted(sample: Sample, scratch: Path) -> tuple[Path, dict[str, tuple[str, int]]]:
    """Write the sample as plain videos with one spoiled clip each. Return its defect and first frame."""
    root = scratch / f"planted-{sample}"
    if not (root / "planted.json").exists():
        write_json(root / "planted.json", dict(_plant(sample, scratch, root)))
    return root, {name: (defect, first) for name, (defect, first) in read_json(root / "planted.json").items()}


def _plant(sample: Sample, scratch: Path, root: Path) -> Iterator[tuple[str, tuple[str, int]]]:
    rng = np.random.default_rng(0)
    with Decoder(sample.catalogue(scratch).source) as decoder:
        for number, episode in enumerate(sample.listed(scratch)):
            times = decoder.timeline(episode).times
            if len(spans := tiles(times, CLIP_SECONDS)) < _FEWEST_CLIPS:
                continue
            frames = decoder.frames(episode, range(len(times) - 1))
            defect, span = DEFECTS[number % len(DEFECTS)], spans[rng.integers(len(spans))]
            fps, name = round(len(frames) / times[-1]), f"{number:03d}.mp4"
            spoiled = with_defect(frames, span, defect, rng)
            write_video(root / name, spoiled, sample.codec, fps, **ENCODERS[sample.codec])
            yield name, (defect, span.start)


class Planted(NamedTuple):
    """Says where a defect is planted in droid-17."""

    episode: int
    camera: str
    defect: str
    clip: int
    """Which of the episode's clips. -1 is the last."""


RIG_DEFECTS = [
    Planted(1, "wrist_left", "dark", -1),
    Planted(4, "exterior_1_left", "blurred", 0),
    Planted(7, "exterior_2_left", "frozen", -1),
    Planted(9, "wrist_left", "frozen", 2),
    Planted(12, "exterior_1_left", "dark", 2),
    Planted(15, "exterior_2_left", "blurred", 2),
]


def planted_rig(scratch: Path) -> Path:
    """Copy droid-17 with RIG_DEFECTS planted. Their videos are encoded again, as lerobot would."""
    root = scratch / "droid-17-planted"
    if root.exists():
        return root
    partial = shutil.copytree(
        shared_data("droid-17"),
        root.with_suffix(".partial"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    catalogue, rng = Catalogue.open(LocalSource(partial, scratch / "hashes")), np.random.default_rng(0)
    videos: dict[str, list[Pixels]] = {}
    for planted_at in RIG_DEFECTS:
        episode = catalogue.episodes(catalogue.camera(planted_at.camera))[planted_at.episode]
        if episode.file not in videos:
            with av.open(str(partial / episode.file)) as video:
                videos[episode.file] = [np.asarray(frame.to_image()) for frame in video.decode(video=0)]
        span = tiles(np.arange((episode.length or 0) + 1) / catalogue.info["fps"], CLIP_SECONDS)[
            planted_at.clip
        ]
        in_file = range(episode.first_frame + span.start, episode.first_frame + span.stop)
        videos[episode.file] = with_defect(videos[episode.file], in_file, planted_at.defect, rng)
    for name, frames in videos.items():
        write_video(partial / name, frames, "libsvtav1", catalogue.info["fps"], **ENCODERS["libsvtav1"])
    return partial.rename(root)
