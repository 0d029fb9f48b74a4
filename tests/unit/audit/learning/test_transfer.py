import numpy as np
import pytest

from referee_lab.audit.learning import pca, transfer
from referee_lab.audit.learning.transfer import precision_after
from tests.support.audits import Day

LEARN = {"learn": True, "referee": False}


@pytest.fixture
def sunday(tmp_path, monkeypatch):
    """An audit of int8 features. Later ones have float32."""
    monkeypatch.setattr(pca, "torch_precision", lambda: "int8")
    (day := Day(tmp_path, "sunday", episodes=4, footage="sunday")).run(**LEARN)
    for module in (pca, transfer):
        monkeypatch.setattr(module, "torch_precision", lambda: "float32")
    return day


def test_a_successor_is_told_the_precision_of_the_newest_audit_that_learned(sunday):
    assert precision_after([sunday.folder, sunday.folder.with_name("never-learned")]) == "int8"
    assert precision_after([]) is None


def test_an_audit_that_recorded_no_precision_computed_in_torch(sunday):
    with np.load(file := sunday.folder / "examples.npz") as arrays:
        kept = {key: arrays[key] for key in arrays if not key.endswith("precision")}
    np.savez(file, **kept)
    assert precision_after([sunday.folder]) == "float32"


def test_examples_of_another_precision_train_nothing(sunday, tmp_path, caplog):
    Day(tmp_path, "monday", episodes=4).run(after="sunday", **LEARN)
    assert '"sunday" has features of another precision' in caplog.text
