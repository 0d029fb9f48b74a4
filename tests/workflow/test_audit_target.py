"""The `audit` target and those around it, on real video, with a scripted referee and judge."""

import csv
import io
import json
import math
import random
import re

import numpy as np
import pytest
from PIL import Image

from referee_lab import load_audit
from referee_lab.cli.main import main
from tests.support.model_server import Refusal
from tests.support.robot_datasets import read_meta
from tests.support.studies import ROOT, jsonl, shared_data, wait_until
from tests.support.videos import number_on, numbered, write_video

VIDEOS, SECONDS = 6, 40
CLIPS = VIDEOS * SECONDS


def truth(number):
    return "no" if number < SECONDS and number % 3 == 0 else "yes"


def script(call, seed):
    """The judge is right. `ref` is wrong and unsure on a tenth of the clips, and `cand` guesses."""
    number = number_on(Image.open(io.BytesIO(call.frames[0])))
    coins = random.Random(f"{number} {call.model}")
    wrong = coins.random() < {"big": 0, "ref": 0.1, "cand": 0.5}[call.model]
    sure = coins.uniform(0.5, 0.7) if wrong or call.model == "cand" else coins.uniform(0.8, 1)
    said, other = ("Yes", "No") if (truth(number) == "yes") != wrong else ("No", "Yes")
    return said, {said: math.log(sure), other: math.log(1 - sure)}


@pytest.fixture
def day(study, server):
    for video in range(VIDEOS):
        frames = [numbered(video * SECONDS + second) for second in range(SECONDS)]
        write_video(study.folder / f"videos/{video}.mp4", frames, fps=1)
    server.script = script
    study.config |= {
        "dataset": {"source": "videos"},
        "question": "hands",
        "clips": {"seconds": 1, "keyframes": 1},
        "audit": {"judge": {"model": "big"}, "seed": 0, "checks": ["hands"]},
        "batches": 1,
    }
    study.config["models"]["ref"]["cost"], study.config["models"]["big"]["cost"] = 1, 10
    study.audit = study.folder / "audits/main"
    return study


def right_answer(row):
    return truth(int(row["episode"][0]) * SECONDS + round(float(row["start"])))


def asked(server, model):
    return [call.clip for call, _ in server.samples if call.model == model]


def test_a_model_judge_certifies_the_pool_and_a_kill_changes_no_draw(day, server, tmp_path):
    twin = day.copy(tmp_path / "twin", server.url)
    twin.build("audit")
    assert not {"gold", "fetch", "candidates"} & set(twin.ran)
    assert not twin.results.exists()
    judged = len(asked(server, "big"))
    server.take()

    release = server.stall_after(CLIPS + 30)
    day.config["models"]["big"]["concurrency"] = 2
    day.build("estimate")
    first = day.start()
    wait_until(
        lambda: first.poll() is not None or (len(server.samples) >= CLIPS + 30 and server.in_flight == 2)
    )
    first.kill()
    first.communicate()
    release.set()
    assert "With 95% confidence" in day.run()
    assert judged <= len(asked(server, "big")) <= judged + 2
    assert judged < 0.7 * CLIPS
    assert (day.audit / "decisions.csv").read_text() == (
        twin.folder / "audits/main/decisions.csv"
    ).read_text()
    decisions = load_audit(day.audit).decisions.query("check == 'hands'").to_dict("records")
    assert sum(row["final_answer"] != right_answer(row) for row in decisions) <= 0.05 * len(decisions) == 12
    assert main(["verify", str(day.audit)]) == 0
    day.build("audit")
    assert day.ran == []


def test_a_judges_file_is_waited_for_and_the_verdicts_follow_the_audit(day, server):
    day.config |= {
        "audit": {"judge": {"file": "judge.csv"}, "checks": ["hands"]},
        "export": {"audit": "main", "min_share": 0.9},
    }
    assert "judge.csv: there is no such file" in day.build("audit", fails=True)
    (day.folder / "judge.csv").write_text("episode,start,end,answer\n0.mp4,0,2,yes\n0.mp4,1,3,no\n")
    assert "row 2" in day.build("audit", fails=True)
    assert not server.calls
    (day.folder / "judge.csv").write_text("episode,start,end,answer\n")
    assert "still waits for its judge" in day.build("verdicts", fails=True)
    for _ in range(12):
        with (day.audit / "wanted.csv").open() as wanted, (day.folder / "judge.csv").open("a") as file:
            file.writelines(
                f"{r['episode']},{r['start']},{r['end']},{right_answer(r)}\n" for r in csv.DictReader(wanted)
            )
        day.build("audit")
        assert day.ran == ["audit"]
        if json.loads((day.audit / "audit.json").read_text())["status"] == "done":
            break
    day.build("verdicts")
    assert [row["episode"] for row in day.table("failed_episodes.csv")] == ["0.mp4"]

    day.config["audit"]["name"] = "next"
    day.build("verdicts")
    assert not (day.folder / "audits/next").exists()
    write_video(day.folder / "videos/1.mp4", [numbered(0)] * SECONDS, fps=1)
    assert "is about other clips" in day.build("verdicts", fails=True)


def test_the_estimate_makes_no_call_and_its_range_holds_what_is_spent(day, server):
    before = day.build("estimate")
    assert f"{CLIPS} clips for the audit" in before
    assert not server.calls
    assert f"ref: {CLIPS} calls are not yet cached, which cost {CLIPS}." in before
    low, high = map(int, re.search(r"The judge, big: (\d+) to (\d+) answers", before).groups())
    day.config["max_cost"], day.config["models"]["cand"]["cost"] = CLIPS + 205, 0
    assert "Raise max_cost" in day.build("audit", fails=True)
    assert len(asked(server, "big")) == 20
    assert len(jsonl(day.audit / "judged.jsonl")) <= 20
    assert main(["verify", str(day.audit)]) == 0
    day.config["max_cost"] = 10**4
    day.build("audit")
    assert low <= len(asked(server, "big")) == len(set(asked(server, "big"))) <= high == CLIPS
    assert "ref: 0 calls are not yet cached" in day.build("estimate")


@pytest.mark.parametrize("status", [401, 500])
def test_a_judge_whose_calls_fail_stops_the_run_in_the_servers_words(day, server, status):
    server.script = lambda call, seed: (
        Refusal(status, "expired") if call.model == "big" else script(call, seed)
    )
    assert "expired" in day.build("audit", fails=True)
    assert load_audit(day.audit).certificate.status == "waiting"


def test_one_judged_sample_shows_the_cheapest_referee_which_a_fresh_draw_certifies(day, server):
    day.config["referee"]["model"] = "cand"
    day.config["models"]["cand"]["cost"], day.config["audit"]["budget"] = 1, None
    assert "set referee.model to ref" in day.build("referees")
    assert [row["model"] for row in day.table("referees.csv")] == ["ref", "cand"]
    assert len(asked(server, "ref")) < CLIPS
    day.config["referee"]["model"] = "ref"
    day.build("audit")
    assert [attempt.referee for attempt in load_audit(day.audit).certificate.attempts] == ["cand", "ref"]


def test_several_checks_share_one_cut_and_one_may_be_about_whole_episodes(day, server):
    whole = {"name": "done", "text": "Was it done?", "per": "episode", "passing": "yes"}
    day.config["audit"]["checks"] = ["hands", "gripper", whole]
    day.build("audit")
    counts = load_audit(day.audit).decisions.groupby("check").size().to_dict()
    assert counts == {"hands": CLIPS, "gripper": CLIPS, "done": VIDEOS, "broken": CLIPS}
    assert {len(call.frames) for call, _ in server.samples if "Was it done" in call.text} == {2}


def black(frames):
    return [np.zeros((96, 192, 3), np.uint8)] * frames


def test_measured_checks_need_no_model_and_an_export_trims_or_splits_by_them(study):
    def record(name, frames):
        write_video(study.folder / "videos" / name, frames)

    lit = [numbered(0xFFF0 + n % 16) for n in range(20)]
    record("ends-dark.mp4", lit + black(10))
    record("dark-inside.mp4", lit + black(10) + lit)
    study.config = {"dataset": {"source": "videos"}, "clips": {"seconds": 1}, "audit": {"checks": ["dark"]}}
    study.config["export"], study.missing = {"audit": "main", "trim": True}, ["torch"]
    said = study.build("verdicts", "audits/main/keep.json")
    assert "0 of 2 episodes pass.\nWith failing ends trimmed off (`export.trim`), that is 1." in said
    assert [row["episode"] for row in study.table("failed_episodes.csv")] == ["dark-inside.mp4"]
    assert json.loads((study.folder / "audits/main/keep.json").read_text())["spans"] == [
        {"episode": "ends-dark.mp4", "start": 0, "end": 2, "first_frame": 0, "last_frame": 19}
    ]

    study.config["audit"]["checks"] = [{"name": "dark", "threshold": 0}]
    assert "2 of 2 episodes pass" in study.build("audit")
    assert study.ran == ["audit"]

    study.config["audit"]["checks"], study.config["export"] = ["dark"], {"audit": "main", "split": 1.5}
    assert "the footage gives 3 good spans" in study.build("export")
    assert read_meta(study.folder / "exported", "referee-lab.json")["source_frames"] == [
        {"first_frame": first, "last_frame": first + 19} for first in (0, 30, 0)
    ]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("idle", "videos is plain video"),
        ({"name": "dark", "camera": "wrist"}, "which has no cameras"),
        ({"name": "dirty", "text": "Is the lens dirty?"}, "Set `passing`"),
    ],
)
def test_a_check_that_cannot_work_is_refused_before_any_job(day, check, message):
    day.config["audit"]["checks"] = ["hands", check]
    assert message in day.build("audit", fails=True)
    assert day.ran == []


def test_one_audit_covers_several_cameras(study, server):
    source = shared_data("droid-17")
    checks = [
        {"name": "dark", "camera": "exterior_1_left"},
        {"name": "gripper", "camera": "wrist_left"},
        "idle",
    ]
    study.config |= {
        "dataset": {"source": str(source)},
        "clips": {"seconds": 8, "keyframes": 1},
        "batches": 1,
    }
    study.config |= {"audit": {"judge": {"model": "big"}, "checks": checks}, "export": {"audit": "main"}}
    server.script = lambda call, seed: "Yes"
    checks[0]["camera"] = "top"
    assert "has only: observation.images." in study.build("audit", fails=True)
    checks[0]["camera"] = "exterior_1_left"
    said = study.build("verdicts")
    audit = load_audit(study.folder / "audits/main")
    assert set(audit.decisions.groupby(["check", "camera"]).groups) == {
        ("dark", "observation.images.exterior_1_left"),
        ("idle", "observation.images.exterior_1_left"),
        ("broken", "observation.images.exterior_1_left"),
        ("gripper", "observation.images.wrist_left"),
    }
    assert audit.passing_episodes == list(range(17))
    assert "5 episodes have no instruction" in said


def test_the_manuals_first_example_prints_what_it_shows(study):
    shown = re.search(
        r"```console\n\$ referee-lab audit (\S+)\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.S
    )
    study.config = {"dataset": {"source": str(ROOT / shown[1])}, "audit": {"checks": ["defaults"]}}
    assert shown[2] in study.build("audit")
