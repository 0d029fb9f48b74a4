"""An audit that learns its referee from video, with a tiny encoder of random weights."""

import pytest

from referee_lab import load_audit
from referee_lab.audit.learning.transfer import precision_after
from referee_lab.models.encoder import torch_precision
from referee_lab.models.gpus import visible_gpus
from referee_lab.storage.cache import PackedStore
from tests.support.audits import write_rows
from tests.support.encoders import picture, tiny_encoder
from tests.support.videos import write_video

CLIPS = 160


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
        "export": {"passing": ["no"]},
        "batches": 2,
    }
    return study


def test_a_referee_is_learned_from_video_and_a_new_question_needs_no_encoder(lamp):
    lamp.build("audit")
    decisions = load_audit(lamp.folder / "audits/main").decisions.query("decided_by != 'measure'")
    assert (decisions.decided_by == "referee").mean() > 0.3
    assert ((decisions.final_answer == "yes") == is_lit(decisions.start)).all()
    assert precision_after([lamp.folder / "audits/main"]) == ("float32" if visible_gpus() else "int8")

    lamp.missing = ["torch", "onnxruntime"]
    lamp.config["question"] = {"name": "glow", "text": "Does anything glow?"}
    lamp.config["audit"] |= {"name": "glow", "judge": "people"}
    lamp.build("audit")
    assert "audit_features.audit-glow-clip" in lamp.ran


def test_a_successor_computes_in_the_precision_of_the_audit_that_it_follows(lamp):
    lamp.missing = ["onnxruntime"]
    lamp.config["audit"]["judge"] = "people"
    lamp.config |= {"batches": 1, "clips": {"seconds": 8, "keyframes": 1}}
    lamp.build("audit")
    lamp.missing, lamp.config["cache"] = [], "empty-cache"
    lamp.config["audit"] |= {"name": "next", "after": ["main"]}
    lamp.build("audit")
    assert precision_after([lamp.folder / "audits/next"]) == torch_precision()


def test_without_torch_the_install_command_comes_before_any_decoding(lamp):
    lamp.missing = ["torch"]
    assert "needs torch, which is not installed" in (said := lamp.build("audit", fails=True))
    assert "pip install" in said
    assert not lamp.ran
    assert PackedStore(lamp.folder / ".cache/referee-lab", "cuts").is_empty()
