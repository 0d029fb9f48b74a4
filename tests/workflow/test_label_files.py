"""Users' files of answers, through the workflow."""

from tests.support.studies import shared_data


def test_a_label_file_outlives_a_new_wording_but_not_a_new_question(own):
    own.config["question"] = "hands"
    own.build("keyframes")
    own.config["question"] = {"text": "Can you see a hand?"}
    own.build("keyframes")
    own.config["question"] = {"name": "cup", "text": "Is the cup upright?"}
    for target in ("keyframes", "label"):
        assert 'answers the question "hands"' in own.build(target, fails=True)


def test_a_judges_file_in_frames_is_refused_before_any_call(study, server):
    folder = shared_data("../faults/judge-in-frames")
    study.config |= {
        "dataset": {"source": str(folder / "videos")},
        "clips": {"seconds": 2, "keyframes": 1},
        "audit": {"judge": {"file": str(folder / "judge.csv")}},
    }
    assert "row 2: episode take.mp4 is only 8.00 s long" in study.build("audit", fails=True)
    assert not server.take()
