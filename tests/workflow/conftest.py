import pytest

from tests.support.own_footage import LABELS, film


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
