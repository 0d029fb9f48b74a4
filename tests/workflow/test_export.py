import json
import shutil
import subprocess

import pytest

from referee_lab.config import WORDINGS
from referee_lab.errors import UserError
from referee_lab.footage.datasets.export_folder import check_destination
from tests.support.studies import shared_data, tool_environment
from tests.support.videos import numbered, write_video

READ_BACK = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
dataset = LeRobotDataset("local/exported", root=sys.argv[1])
print(json.dumps({"episodes": dataset.num_episodes, "keys": list(dataset[len(dataset) - 1])}))
"""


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


@pytest.mark.parametrize(
    ("name", "camera", "episodes", "key"),
    [
        ("droid-17", "wrist_left", 16, "observation.images.exterior_2_left"),
        ("lerobot-others/v2.1-images", None, 1, "action"),
        (None, None, 2, "observation.images.video"),
    ],
)
def test_real_lerobot_reads_the_export_and_the_source_is_untouched(
    study, server, name, camera, episodes, key
):
    source = shared_data(name) if name else study.folder / "videos"
    for number, size in enumerate([] if name else [(192, 96), (96, 192), (192, 96)]):
        write_video(
            source / f"{number}.mp4", [numbered(number + 1, *size)] * 10 * (number + 1), fps=10 * (number + 1)
        )
    before = {path: path.stat().st_mtime_ns for path in source.rglob("*")}
    exporting(study, server, source, camera)
    study.python = tool_environment("lerobot") / "bin/python"
    study.build("verdicts")
    study.run("export", *(["check_frames"] if camera else []))
    read = json.loads(
        subprocess.run(
            [study.python, "-c", READ_BACK, study.folder / "exported"], capture_output=True, check=True
        ).stdout
    )
    [failed] = study.table("failed_episodes.csv")
    kept = json.loads((study.folder / "exported/meta/referee-lab.json").read_text())["source_episodes"]
    assert (
        read["episodes"] == len(kept) == episodes
        and key in read["keys"]
        and failed["episode"] not in map(str, kept)
    )
    assert {path: path.stat().st_mtime_ns for path in source.rglob("*")} == before
    study.build("export")
    assert study.ran == []
    shutil.rmtree(study.folder / "exported")
    assert "needs lerobot" in study.build("export", fails=True)  # So it is due again.


def test_without_lerobot_export_stops_before_any_call_and_verdicts_still_lists_the_failed(study, server):
    exporting(study, server, shared_data("lerobot-others/v2.1-images"))
    assert "pip install '.[lerobot]'" in study.build("export", fails=True) and not server.calls
    study.build("verdicts")
    assert len(study.table("failed_episodes.csv")) == 1
    with pytest.raises(UserError, match="no earlier export"):
        check_destination(study.folder, shared_data("droid-17"))
    with pytest.raises(UserError, match="overlaps the source"):
        check_destination(study.folder / "inside", study.folder)
