"""The features from which a referee is learned, with tiny encoders of random weights."""

import io
import json
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA

from referee_lab import load_audit
from referee_lab.audit.learning.pca import Basis, Components, views_of, write_components
from referee_lab.config import Probe
from referee_lab.errors import UserError
from referee_lab.models.frame_features import FrameFeatures
from referee_lab.storage.cache import Store
from tests.support.audits import write_rows
from tests.support.videos import write_video

VIT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
KINDS = {
    "dinov2": VIT,
    "vit": VIT,
    "siglip_vision_model": VIT,
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]},
}
CLIPS = 160


def tiny_encoder(folder, kind="dinov2"):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **KINDS[kind])
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_processor_type": "BitImageProcessor"})
    )
    return Probe(encoder=str(folder))


def picture(number, lit, side=9):
    """Noise, with a lamp in the far corner, where a centre crop would lose it."""
    pixels = np.random.default_rng(number).integers(0, 90, (36, 64, 3), np.uint8)
    pixels[-side:, -side:] += np.uint8(160 * lit)
    return pixels


def grid(features, lit):
    Image.fromarray(picture(0, lit)).save(file := io.BytesIO(), "PNG")
    return features.of([f"lit {lit}"], lambda: [file.getvalue()])[0].reshape(17, -1)


@pytest.mark.parametrize("kind", ["dinov2", "vit", "siglip_vision_model", "resnet"])
def test_a_change_in_the_corner_of_a_wide_frame_shows_in_the_last_cell(tmp_path, kind):
    features = FrameFeatures(tiny_encoder(tmp_path / "encoder", kind), tmp_path, "float32")
    assert np.linalg.norm(grid(features, True) - grid(features, False), axis=1).argmax() == 16


def test_an_encoder_without_a_token_for_each_patch_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"probe\.encoder: a swin model .* facebook/dinov2-small"):
        grid(FrameFeatures(tiny_encoder(tmp_path / "encoder", "swin"), tmp_path, "float32"), True)


def test_features_of_another_type_are_cached_apart(tmp_path):
    probe = tiny_encoder(tmp_path / "encoder")
    exact, rough = (grid(FrameFeatures(probe, tmp_path, dtype), True) for dtype in ("float32", "bfloat16"))
    assert 0 < np.abs(exact - rough).max() < 0.1 * np.abs(exact).max()


def test_stored_components_are_scikit_learns(tmp_path):
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(600, 3)) * [5, 2, 1] @ rng.normal(size=(3, 40))).astype(np.float32)
    write_components(tmp_path / "pool.npy", Basis.fit(zip(features)), zip(features), len(features))
    stored = Components(tmp_path / "pool.npy")
    expected = PCA(3).fit_transform(features / stored.basis.views[0].spread)
    assert np.abs(stored[np.arange(600)]) == pytest.approx(np.abs(expected), abs=0.005)
    assert expected.var(axis=0).sum() == pytest.approx(1, abs=0.1)


def test_weights_and_clips_mean_the_same_in_another_pools_terms():
    rng = np.random.default_rng(0)
    sunday, monday = ([views_of(rng.normal(day, day, (2, 3, 5))) for _ in range(50)] for day in (1, 2))
    theirs, ours = Basis.fit(sunday), Basis.fit(monday)
    components, weights = ours.components(sunday), rng.normal(size=(30, 2))
    assert ours.taken_over(theirs.components(sunday), theirs) == pytest.approx(components, abs=0.005)
    direct, intercepts = ours.on_features(weights)
    assert [np.hstack(views) for views in sunday] @ direct + intercepts == pytest.approx(components @ weights)


def is_lit(second):
    return second % 3 == 0


@pytest.fixture
def lamp(study):
    frames = [picture(frame, is_lit(frame // 2), 36) for frame in range(2 * CLIPS)]
    write_video(study.folder / "videos/lamp.mp4", frames, fps=2)
    spans = [{"episode": "lamp.mp4", "start": second, "end": second + 1} for second in range(CLIPS)]
    write_rows(
        study.folder / "judge.csv", [s | {"answer": "yes" if is_lit(s["start"]) else "no"} for s in spans]
    )
    study.config = {
        "dataset": {"source": "videos"},
        "question": {"name": "lit", "text": "Is the lamp on?"},
        "clips": {"seconds": 1, "keyframes": 2},
        "probe": {"encoder": tiny_encoder(study.folder / "encoder").encoder},
        "audit": {"judge": {"file": "judge.csv"}, "learn": True},
        "batches": 2,
    }
    return study


def test_a_referee_is_learned_from_video_and_a_new_question_needs_no_torch(lamp, monkeypatch):
    lamp.build("audit")
    decisions = load_audit(lamp.folder / "audits/main").decisions
    assert (decisions.decided_by == "referee").mean() > 0.3
    assert ((decisions.final_answer == "yes") == is_lit(decisions.start)).all()

    monkeypatch.setitem(sys.modules, "torch", None)
    lamp.config["question"] = {"name": "glow", "text": "Does anything glow?"}
    lamp.config["audit"]["name"] = "glow"
    lamp.build("audit")
    assert not {"audit_keyframes", "audit_features"} & set(lamp.ran)
    lamp.config["results"] = "elsewhere"
    lamp.build("audit")
    assert "audit_features" in lamp.ran


def test_without_torch_the_install_command_comes_before_any_decoding(lamp, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "audit.learn needs torch, which is not installed" in (said := lamp.build("audit", fails=True))
    assert "pip install" in said and not lamp.ran
    assert Store(lamp.folder / ".cache/referee-lab", "cuts").is_empty()
