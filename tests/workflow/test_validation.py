"""Every check fires on a family that is spoilt in just its way."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from referee_lab.family.validation.folders import open_pairs
from referee_lab.family.validation.run import validate
from tests.support.studies import ROOT, jsonl

QUESTION, ROUTER = "hands_visible/", "escalation_router/"
MANIFEST, REPLIES = "assets/dev/manifest.jsonl", "evidence/replies.jsonl"


@pytest.fixture
def evals(finished, tmp_path):
    return shutil.copytree(finished.results / "environments", tmp_path / "evals")


def statuses(folder):
    checks = validate(open_pairs(folder))["checks"]
    return {
        check["name"]: "unchecked" if "Not checked" in check["detail"] else check["status"]
        for check in checks
    }


def rewrite(path, change):
    rows = jsonl(path)
    change(rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def frame(evals, place):
    return evals / QUESTION / "assets/dev" / jsonl(evals / QUESTION / MANIFEST)[place]["frames"][0]


def set_replies(evals, task, reply):
    truth = {row["id"]: row["answer"] for row in jsonl(evals / task / MANIFEST)}

    def change(rows):
        for row in rows:
            answer = reply(row, truth[row["id"]])
            row |= {"reply": answer, "answer": answer, "correct": answer == truth[row["id"]]}

    rewrite(evals / task / REPLIES, change)


def repaint(evals, pixels):
    def change(rows):
        for place, row in enumerate(rows):
            for number, name in enumerate(row["frames"]):
                path = evals / QUESTION / "assets/dev" / name
                Image.fromarray(np.clip(pixels(place, row), 0, 255).astype(np.uint8)).save(path)
                row["sha256"][number] = hashlib.sha256(path.read_bytes()).hexdigest()

    rewrite(evals / QUESTION / MANIFEST, change)


def texture(seed, width=48):
    return np.kron(np.random.default_rng(seed).integers(60, 190, (6, width // 8)), np.ones((8, 8)))


def in_manifest(task, change):
    return lambda evals: rewrite(evals / task / MANIFEST, change)


def state_the_answer(evals):
    path = evals / ROUTER / "assets/dev/eval.json"
    path.write_text(path.read_text().replace("Is this clip", "The truth is yes. Is this clip"))


BREAKAGES = [
    ("manifests_are_valid", in_manifest(QUESTION, lambda rows: rows.append(rows[0]))),
    ("manifests_are_valid", lambda evals: (evals / ROUTER / MANIFEST).write_text("{broken")),
    ("manifests_are_valid", lambda evals: shutil.rmtree(evals / ROUTER)),
    ("frames_match_hashes", lambda evals: frame(evals, 0).write_bytes(b"other")),
    ("frames_match_hashes", lambda evals: frame(evals, 0).unlink()),
    (
        "frames_match_hashes",
        in_manifest(
            ROUTER,
            lambda rows: rows[0].update(
                frames=["../../../" + QUESTION + "assets/dev/" + f for f in rows[0]["frames"]]
            ),
        ),
    ),
    ("provenance_is_complete", in_manifest(ROUTER, lambda rows: rows[0].pop("crop"))),
    ("provenance_is_complete", in_manifest(QUESTION, lambda rows: rows[0].update(revision=None))),
    (
        "gold_matches_runs",
        in_manifest(
            ROUTER, lambda rows: rows[0].update(answer={"easy": "hard", "hard": "easy"}[rows[0]["answer"]])
        ),
    ),
    (
        "gold_matches_runs",
        lambda evals: rewrite(
            evals / QUESTION / REPLIES, lambda rows: [row.update(reply="Hm") for row in rows]
        ),
    ),
    ("no_answer_leak", in_manifest(QUESTION, lambda rows: rows.sort(key=lambda row: row["answer"]))),
    ("no_answer_leak", in_manifest(ROUTER, lambda rows: rows[0].update(id="clip_hard_1"))),
    ("no_answer_leak", in_manifest(QUESTION, lambda rows: rows[0].update(frames=["frames/yes/1.jpg"]))),
    ("no_answer_leak", state_the_answer),
]


def test_an_untouched_family_fails_nothing(evals):
    assert set(statuses(evals).values()) == {"pass", "warn"}


@pytest.mark.parametrize(("check", "spoil"), BREAKAGES)
def test_broken_integrity_fails(evals, check, spoil):
    spoil(evals)
    assert statuses(evals)[check] == "fail"


@pytest.mark.parametrize(
    ("check", "pixels"),
    [
        ("no_duplicate_clips", lambda place, row: texture(max(place, 1))),
        ("no_duplicate_clips", lambda place, row: texture(max(place, 1)) + place),
        ("no_shortcut", lambda place, row: texture(place) + 50 * (row["answer"] == "yes")),
        ("no_shortcut", lambda place, row: texture(place, 48 if row["answer"] == "yes" else 64)),
    ],
    ids=["copy", "near copy", "brightness", "size"],
)
def test_telling_frames_warn(evals, check, pixels):
    repaint(evals, lambda place, row: texture(place))
    assert statuses(evals)[check] == "pass"
    repaint(evals, pixels)
    assert statuses(evals)[check] == "warn"


@pytest.mark.parametrize(
    ("check", "task", "sound", "unsound"),
    [
        (
            "referee_beats_chance",
            QUESTION,
            lambda row, truth: truth,
            lambda row, truth: ["yes", "no"][row["repeat"]],
        ),
        ("repeats_vary", QUESTION, lambda row, truth: ["yes", "no"][row["repeat"]], lambda row, truth: truth),
        ("gold_is_not_the_label", QUESTION, lambda row, truth: truth, lambda row, truth: "yes"),
        ("candidate_is_not_constant", ROUTER, lambda row, truth: truth, lambda row, truth: "easy"),
        ("beats_constant_answer", ROUTER, lambda row, truth: truth, lambda row, truth: "hard"),
    ],
)
def test_unsound_replies_warn(evals, check, task, sound, unsound):
    set_replies(evals, task, sound)
    assert statuses(evals)[check] == "pass"
    set_replies(evals, task, unsound)
    assert statuses(evals)[check] == "warn"


@pytest.mark.parametrize(
    ("check", "gold"),
    [
        ("constant_answer_ceiling", lambda truth: "easy"),
        ("gold_is_not_the_label", lambda truth: "easy" if truth == "yes" else "hard"),
    ],
)
def test_uninformative_gold_warns(evals, check, gold):
    assert statuses(evals)[check] == "pass"
    truth = {row["id"]: row["answer"] for row in jsonl(evals / QUESTION / MANIFEST)}
    rewrite(
        evals / ROUTER / MANIFEST, lambda rows: [row.update(answer=gold(truth[row["id"]])) for row in rows]
    )
    assert statuses(evals)[check] == "warn"


def test_twenty_clips_are_enough_only_for_a_coarse_precision(evals):
    assert statuses(evals)["enough_clips"] == "warn"
    for record in evals.glob("*/evidence/study.json"):
        record.write_text(json.dumps(json.loads(record.read_text()) | {"precision": 0.3}))
    assert statuses(evals)["enough_clips"] == "pass"


def test_the_script_stands_alone_and_exits_by_integrity(evals):
    command = [sys.executable, ROOT / "workflow/scripts/validate_family.py", evals]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0
    frame(evals, 0).unlink()
    broken = subprocess.run(command, capture_output=True, text=True, check=False)
    assert broken.returncode == 1
    assert "fail  frames_match_hashes" in broken.stdout
    assert not broken.stderr


def test_the_script_calls_outdated_evals_outdated_and_not_broken(again):
    again.config["referee"]["temperature"] = 1
    again.build("gold")
    command = [sys.executable, ROOT / "workflow/scripts/validate_family.py", again.results]
    said = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "outdated" in said.stderr
    assert "fail" not in said.stdout


def test_the_rule_fails_after_writing_the_validation_and_the_report(again):
    frame(again.results / "environments", 0).write_bytes(b"other")
    again.run("validate", "--forcerun", "validate", fails=True)
    assert [c["name"] for c in again.json("validation.json")["checks"] if c["status"] == "fail"] == [
        "frames_match_hashes"
    ]
    assert "Do not use these results" in (again.results / "report.html").read_text()
