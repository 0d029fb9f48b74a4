"""Image features, with tiny encoders of random weights."""

import io
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import AS_STORED, Encoder, clip_features, encode_batch, precision_of
from referee_lab.models.vision import patch_grid
from referee_lab.routing.embeddings import probe_like
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest
from tests.support.audits import Day
from tests.support.encoders import picture, tiny_encoder


def png(lit):
    Image.fromarray(picture(0, lit)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def grid(encoder, lit=True):
    return encoder.grids([f"lit {lit}"], lambda: [png(lit)])[0].reshape(17, -1)


@pytest.mark.parametrize(
    ("kind", "precision"),
    [
        ("dinov2", "int8"),
        *((k, "float32") for k in ["dinov2", "vit", "siglip_vision_model", "resnet", "convnext"]),
    ],
)
def test_a_change_in_the_corner_of_a_wide_frame_shows_in_the_last_cell(tmp_path, kind, precision):
    encoder = Encoder(tiny_encoder(tmp_path / "encoder", kind), tmp_path, precision)
    assert np.linalg.norm(grid(encoder, True) - grid(encoder, False), axis=1).argmax() == 16


@pytest.mark.parametrize("size", [(16, 9), (7, 20), (12, 12)])
def test_the_int8_graph_computes_what_transformers_does(tmp_path, size):
    from referee_lab.models.vision.torch_network import TorchNetwork

    probe = tiny_encoder(tmp_path / "encoder", layerscale_value=0.7, initializer_range=0.15)
    noise = np.random.default_rng(0).integers(0, 256, (14 * size[1], 14 * size[0], 3), np.uint8)
    ours = Encoder(probe, tmp_path, "int8")._in_onnxruntime.hidden_states(Image.fromarray(noise))
    theirs = TorchNetwork(probe.encoder, "main", "float32").hidden_states(Image.fromarray(noise))
    assert np.abs(np.subtract(ours, theirs)).max() < 0.015 * np.abs(theirs).max()


def test_the_grid_is_torchs_adaptive_pooling():
    import torch

    tokens = np.random.default_rng(0).normal(size=(1 + 9 * 16, 5)).astype(np.float32)
    normed = torch.nn.functional.layer_norm(torch.from_numpy(tokens), [5])
    cells = torch.nn.functional.adaptive_avg_pool2d(normed[1:].T.reshape(5, 9, 16), 4).flatten(1).T
    assert patch_grid._pooled(tokens, 9, 16, 4) == pytest.approx(np.vstack([normed[0], cells]), abs=1e-5)


def test_convnext_is_shown_as_many_pixels_as_any_other_and_its_old_features_are_not_used(tmp_path):
    probe = tiny_encoder(tmp_path / "encoder", "convnext")
    old_key = digest(encoder_identity(probe, tmp_path), "float32", 2, "frame")
    Store(tmp_path, "features").put(old_key, b"")
    encoder = Encoder(probe, tmp_path, "float32")
    assert not encoder.has_grids("frame")
    assert patch_grid.resized(png(True), encoder._in_torch.patch).size == (256, 144)


def test_int8_features_are_kept_apart_for_each_version_of_onnxruntime(tmp_path, monkeypatch):
    probe = tiny_encoder(tmp_path / "encoder")
    unversioned = digest(encoder_identity(probe, tmp_path), "int8", 2, "frame")
    Store(tmp_path, "features").put(unversioned, b"")
    found = []
    for version in ("1.20.0", None, "1.21.0", None, "1.20.0"):
        monkeypatch.setattr("referee_lab.models.encoder._onnxruntime_version", lambda v=version: v)
        found.append(Encoder(probe, tmp_path, "int8").has_grids("frame"))
    assert found == [True, True, False, False, True]


def test_an_encoder_without_a_token_for_each_patch_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"probe\.encoder: a swin model .* facebook/dinov2-small"):
        grid(Encoder(tiny_encoder(tmp_path / "encoder", "swin"), tmp_path, "float32"))


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_an_encoder_that_lacks_a_weight_is_refused(tmp_path, precision):
    with pytest.raises(UserError, match=r"lacks .*layer\.1\.norm2"):
        grid(Encoder(tiny_encoder(tmp_path / "encoder", without="layer.1.norm2"), tmp_path, precision))


def test_a_missing_pooling_layer_is_never_used_nor_a_router_that_was_fitted_through_one(tmp_path):
    probe = tiny_encoder(tmp_path / "encoder", "vit", without="pooler")
    first, second = (
        Encoder(probe, tmp_path / cache, AS_STORED).pooled(["lit"], lambda: [png(True)]) for cache in "ab"
    )
    assert first.tolist() == second.tolist()
    with pytest.raises(UserError, match="may have been random"):
        probe_like(encoder_identity(probe, tmp_path), probe, tmp_path, tmp_path / "router.json")


@pytest.mark.skipif(bool(find_spec("timm") or find_spec("torchvision")), reason="the packages are installed")
def test_an_encoder_that_needs_another_package_names_it(tmp_path):
    dinov3 = tiny_encoder(tmp_path / "dinov3", "dinov3_vit", processor="DINOv3ViTImageProcessor")
    with pytest.raises(UserError, match="pip install torchvision"):
        grid(Encoder(dinov3, tmp_path, "float32"))
    timm = tiny_encoder(tmp_path / "timm")
    (tmp_path / "timm/config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    with pytest.raises(UserError, match="pip install timm"):
        grid(Encoder(timm, tmp_path, "float32"))


def test_features_of_another_precision_are_cached_apart(tmp_path):
    probe = tiny_encoder(tmp_path / "encoder")
    exact, rough = (grid(Encoder(probe, tmp_path, precision)) for precision in ("float32", "bfloat16"))
    assert 0 < np.abs(exact - rough).max() < 0.1 * np.abs(exact).max()


@pytest.fixture
def clips(tmp_path):
    folder = ClipFolder(tmp_path / "clips")
    cuts = Day(tmp_path, episodes=1, length=4).cuts["clip"]
    folder.write(
        (replace(clip, sizes=[len(png(True))] * len(frames)), [png(True)] * len(frames))
        for clip, frames in cuts
    )
    return folder


def test_the_default_on_a_cpu_is_int8_and_imports_no_torch(tmp_path, clips):
    program = """
import sys
from pathlib import Path
from referee_lab.config import Probe
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.features import encode_batch
encode_batch(Probe(encoder="encoder"), Path("cache"), "grid", [ClipFolder(Path("clips"))], 0, 1, Path("part"))
sys.exit("torch" in sys.modules)
"""
    tiny_encoder(tmp_path / "encoder")
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert precision_of([tmp_path / "part"]) == "int8"


def test_a_cache_from_before_int8_is_still_read(tmp_path, clips):
    probe, part = tiny_encoder(tmp_path / "encoder"), tmp_path / "part"
    # As released: a little-endian count and scale, and then that many signed bytes.
    stored = b"\2\0\0\0" + np.float32(0.5).tobytes() + b"\4\xfe"
    for content in {content for clip in clips for content in clip.sha256}:
        Store(tmp_path, "features").put(
            digest(encoder_identity(probe, tmp_path), "float32", 2, content), stored
        )
    encode_batch(probe, tmp_path, "grid", [clips], 0, 1, part)
    rows = [depths[0][0].tolist() for depths in clip_features(probe, tmp_path, clips, [part])]
    assert rows == [[2, -1]] * 4
