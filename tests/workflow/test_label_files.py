"""Users' files of answers, through the workflow."""

from tests.support.studies import jsonl, shared_data
from tests.support.videos import write_numbered


def test_a_label_file_outlives_a_new_wording_but_not_a_new_question(own):
    own.config["question"] = "hands"
    own.build("keyframes")
    own.config["question"] = {"text": "Can you see a hand?"}
    own.build("keyframes")
    own.config["question"] = {"name": "cup", "text": "Is the cup upright?"}
    for target in ("keyframes", "label"):
        assert 'answers the question "hands"' in own.build(target, fails=True)


def test_an_export_with_two_tiers_gives_the_clips_of_the_tier_that_the_config_names(study):
    write_numbered(study.folder / "videos/take.mp4", 80)
    rows = ["ann\t\t0.0\t2.0\t2.0\tyes", "ann\t\t4.0\t6.0\t2.0\tno", "bo\t\t2.0\t4.0\t2.0\tno"]
    (study.folder / "take.txt").write_text("\n".join(rows))
    study.config |= {"dataset": {"source": "videos"}, "clips": {"keyframes": 1}, "labels": "take.txt"}
    assert "{file: take.txt, tier: ann}" in study.build("keyframes", fails=True)
    for tier, expected in [("ann", [(0, "yes"), (4, "no")]), ("bo", [(2, "no")])]:
        study.config["labels"] = {"file": "take.txt", "tier": tier}
        study.build("keyframes")
        [table] = study.folder.glob(".results.work/footage/*/clips.jsonl")
        assert sorted((clip["start"], clip["answer"]) for clip in jsonl(table)) == expected


def test_a_judges_file_in_frames_is_refused_before_any_call(study, server):
    folder = shared_data("../faults/judge-in-frames")
    study.config |= {
        "dataset": {"source": str(folder / "videos")},
        "clips": {"seconds": 2, "keyframes": 1},
        "audit": {"judge": {"file": str(folder / "judge.csv")}},
    }
    assert "row 2: episode take.mp4 is only 8.00 s long" in study.build("audit", fails=True)
    assert not server.take()
