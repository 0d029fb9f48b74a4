import pytest

from tests.support.encoders import tiny_encoder
from tests.support.model_server import ModelServer
from tests.support.own_footage import LABELS, film
from tests.support.studies import StudyFolder, once


@pytest.fixture
def own(study):
    """A study of three videos and a label file, which can also route them."""
    for video in range(3):
        film(study.folder, video, 500 * video)
    (study.folder / "labels.csv").write_text(LABELS)
    study.config |= {
        "dataset": {"source": "videos"},
        "labels": "labels.csv",
        "clips": {"keyframes": 1},
        "escalate_to": "big",
        "batches": 1,
    }
    return study


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A study with a training split and every kind of candidate, archived. Tests only read it."""

    def run(folder):
        with ModelServer() as running:
            study = StudyFolder(folder, running.url, clips={"count": 12, "keyframes": 1}, train={"count": 40})
            terse = {"name": "terse", "model": "cand", "prompt": "{keyframes} For {referee}: easy or hard?"}
            study.config["candidates"] = ["cand", terse, {"name": "learned", "learn": True}]
            study.config["probe"] = {"encoder": tiny_encoder(folder.with_name("trained-encoder")).encoder}
            study.output, study.samples = study.build("archive"), running.take()
        return study

    return once(tmp_path_factory, "trained", run)
