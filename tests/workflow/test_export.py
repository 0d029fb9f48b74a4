import json
import shutil

from referee_lab.config import WORDINGS
from tests.support.robot_datasets import write_robot_dataset
from tests.support.studies import shared_data, tool_environment


def exporting(study, server, source, camera=None):
    """The stronger model passes every clip, and a review then fails the first episode."""
    server.script = lambda call, seed: "Yes"
    study.folder.mkdir(exist_ok=True)
    (study.folder / "reviewed.csv").write_text("episode,start,answer\n0,0,no\n")
    study.config |= {"labels": "reviewed.csv", "export": {"reviewed": "reviewed.csv"}}
    study.config |= {"dataset": {"source": str(source), "camera": camera}, "escalate_to": "big", "batches": 1}
    study.config["clips"], study.config["route"] = {"keyframes": 1, "seconds": 100}, {"router": "router.json"}
    question = [
        "These images are keyframes of one short video clip, in time order.",
        WORDINGS["gripper"]["text"] + " Answer yes or no.",
    ]
    made_for = {
        "referee": {
            "backend": "openai",
            "name": "ref",
            "revision": None,
            "max_tokens": 256,
            "extra_body": {},
            "logprobs": True,
        },
        "question": {"prompt": question, "answers": ["yes", "no"]},
        "kind of clip": {"seconds": 100, "keyframes": 1, "max_side": 768},
    }
    (study.folder / "router.json").write_text(
        json.dumps(
            {
                "format": 1,
                "max_error": 0.05,
                "confidence": 0.95,
                "label_source": "model:big",
                "made_for": made_for,
            }
        )
    )


def test_the_export_lacks_the_failed_episode_and_is_made_again_only_when_it_is_gone(study, server):
    source = write_robot_dataset(study.folder / "robot", [[10, 10, 10]])
    before = {path: path.stat().st_mtime_ns for path in source.rglob("*")}
    exporting(study, server, source)
    study.missing = ["lerobot"]
    study.build("export")
    record = study.folder / "exported/meta/referee-lab.json"
    assert json.loads(record.read_text())["source_episodes"] == [1, 2]
    assert [row["episode"] for row in study.table("failed_episodes.csv")] == ["0"]
    assert {path: path.stat().st_mtime_ns for path in source.rglob("*")} == before
    study.build("export")
    assert study.ran == []
    shutil.rmtree(study.folder / "exported")
    study.build("export")
    assert study.ran == ["export"]


def test_what_an_export_cannot_do_stops_it_before_any_call(study, server):
    exporting(study, server, write_robot_dataset(study.folder / "robot", [[10]]))
    study.config["export"]["trim"] = True
    assert "Name one, as in export: {audit: main}" in study.build("export", fails=True)
    study.config["export"] |= {"trim": False, "path": "robot/inside"}
    assert "overlaps the source" in study.build("export", fails=True)
    assert not server.calls


def test_keyframes_are_the_frames_that_lerobot_gives(study, server):
    study.config |= {"dataset": {"source": str(shared_data("droid-17")), "camera": "wrist_left"}}
    study.config["clips"] = {"count": 4}
    assert "pip install '.[lerobot]'" in study.build("check_frames", fails=True)
    study.build("keyframes")
    study.python = tool_environment("lerobot") / "bin/python"
    assert "match what LeRobotDataset returns" in study.run("check_frames")
