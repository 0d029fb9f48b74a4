"""Plants dark, frozen and blurred stretches in real footage, and encodes it again."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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

DEFECTS = ("dark", "frozen", "blurred")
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
    """Spoil a span: to 2% to 12% of its light, by holding its first frame, or by a Gaussian blur.

    The blur's standard deviation is 0.5% to 1.5% of the width, and at least 1.5 pixels.
    Dark frames keep some sensor noise.
    """
    gain, radius = rng.uniform(0.02, 0.12), max(1.5, rng.uniform(0.005, 0.015) * frames[0].shape[1])

    def spoiled(frame: Pixels) -> Pixels:
        if defect == "frozen":
            return frames[span.start]
        if defect == "blurred":
            return np.asarray(Image.fromarray(frame).filter(ImageFilter.GaussianBlur(radius)))
        dim: Pixels = (gain * frame + rng.normal(0, 1.5, (*frame.shape[:2], 1))).clip(0, 255).astype(np.uint8)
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
