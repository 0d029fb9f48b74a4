"""The speed of the encoder, beside plain transformers in float32."""

import io
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.learning import HANDS, config_for, prepared
from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.audit.learning.pca import Floats
from referee_lab.config import Probe
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.encoder import encoder_identity, load_encoder
from referee_lab.models.frame_features import PURPOSE, FrameFeatures, features_dtype

FRAMES, TIMED_AS_SHIPPED = 200, 20


def cpu_per_frame(scratch: Path) -> Iterator[str]:
    """Real first-person frames. The contenders take turns, frame by frame."""
    import torch

    from referee_lab.models.patch_grid import grids_of

    folder = fresh(scratch / "features")
    given = prepared(folder, config_for(scratch, HANDS))
    ((name, files),) = given.checks.items()
    clips, probe = ClipFolder(files.clips), Probe()
    plain = load_encoder(probe, encoder_identity(probe, given.cache), PURPOSE, "float32")
    ours = FrameFeatures(probe, folder / "empty", dtype := features_dtype())
    spent, calls = dict[str, float](), Counter[str]()

    def timed(contender: str, run: Callable[..., Any], *arguments: Any) -> Any:
        began, result = time.process_time(), run(*arguments)
        # The first call loads and warms up.
        spent[contender] = spent[contender] + time.process_time() - began if contender in spent else 0
        calls[contender] += 1
        return result

    @torch.inference_mode()
    def as_shipped(frame: bytes) -> None:
        plain.network(**plain.processor(Image.open(io.BytesIO(frame)), return_tensors="pt"))

    with np.load(folder / "audits/main/attempts/1.npz") as stored:
        weights, intercepts = stored[f"{name}.referee.weights"], stored[f"{name}.referee.intercepts"]

    def answer(depths: list[Floats]) -> int:
        return int((np.hstack([depth.ravel() for depth in depths]) @ weights + intercepts).argmax())

    agreed = 0
    for number, clip in enumerate(list(clips)[:: len(clips) // FRAMES]):
        frames = clips.frames(clip)
        exact = timed("plain, on the same pixels", grids_of, frames[0], plain)
        agreed += answer(exact) == answer(timed("ours", ours.of, clip.sha256, frames.copy))
        if number < TIMED_AS_SHIPPED:
            timed("plain, on its own 224x224 crop", as_shipped, frames[0])
    each = {contender: seconds / (calls[contender] - 1) for contender, seconds in spent.items()}
    mine = each.pop("ours")
    yield f"ours, in {dtype}: {mine * 1000:.0f} CPU ms a frame"
    for contender, seconds in each.items():
        yield verdict(
            f"half of {contender}: {seconds * 1000:.0f} ms, so {mine / seconds:.2f}", mine <= seconds / 2
        )
    yield verdict(f"the same answer on 99%: {agreed} of {FRAMES} clips", agreed >= 0.99 * FRAMES)
