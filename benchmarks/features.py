"""The speed of the encoder, beside plain transformers in float32."""

import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np

from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.config import Probe
from referee_lab.models.encoder import encoder_identity, fastest_precision
from referee_lab.models.features import Encoder
from referee_lab.models.vision.patch_grid import resized
from tests.support.studies import shared_data

TARGET = 0.45


def _frames() -> Iterator[bytes]:
    with av.open(min(shared_data("egohands-400/videos").iterdir())) as video:
        for frame in video.decode(video=0):
            frame.to_image().save(file := io.BytesIO(), "JPEG")
            yield file.getvalue()


def cpu_per_frame(scratch: Path) -> Iterator[str]:
    """100 real first-person frames, from JPEG to features. The contenders take turns, frame by frame."""
    import torch
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    probe, cache = Probe(), fresh(scratch / "features")
    pinned = {"revision": encoder_identity(probe, cache)["revision"]}
    processor = AutoImageProcessor.from_pretrained(probe.encoder, **pinned)
    network = transformers.AutoModel.from_pretrained(probe.encoder, dtype=torch.float32, **pinned)
    encoder = Encoder(probe, cache, fastest_precision(probe, cache))

    @torch.inference_mode()
    def plain(frame: bytes) -> None:
        image = resized(frame, network.config.patch_size)
        network(**processor(image, do_resize=False, do_center_crop=False, return_tensors="pt"))

    def ours(frame: bytes) -> None:
        encoder.grids([str(hash(frame))], lambda: [frame])

    def timed(contender: Callable[[bytes], None], frame: bytes) -> float:
        began = time.process_time()
        contender(frame)
        return time.process_time() - began

    # The first frame loads and warms up.
    mine, theirs = np.mean([(timed(ours, frame), timed(plain, frame)) for frame in _frames()][1:], axis=0)
    yield f"ours, in {encoder.precision}: {mine * 1000:.0f} CPU ms a frame. Plain: {theirs * 1000:.0f} ms"
    yield verdict(f"{mine / theirs:.2f} of plain transformers, against {TARGET}", mine <= TARGET * theirs)


BENCHMARKS = {"features": cpu_per_frame}
