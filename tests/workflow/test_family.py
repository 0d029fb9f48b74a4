"""A study of several questions and several referees."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict

import pandas as pd
import pytest
import yaml

from referee_lab.cli.main import main
from referee_lab.provenance.verify import verify
from tests.support.encoders import tiny_encoder
from tests.support.model_server import ModelServer, Refusal, by_darkness
from tests.support.own_footage import LABELS
from tests.support.studies import ROOT, SAMPLE, StudyFolder, jsonl, once, tool_environment
from tests.support.verifiers import rewards, run_vf_eval

RAISED = {
    "name": "raised",
    "text": "Is the arm high above the table?",
    "labels": {"column": "observation.state", "index": "z", "above": -0.04, "margin": 0.005},
}
EARLY = {
    "name": "early",
    "text": "Did it do this: {task}?",
    "labels": {"column": "episode_index", "below": 14},
}
PAIRS = [
    (question, referee) for question in ("hands-visible", "raised", "early") for referee in ("ref", "big")
]


def fallible(call, seed):
    """Gives each referee mistakes of its own."""
    return by_darkness(call, seed + 1000 * (call.model == "big"))


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    def run(folder):
        with ModelServer(fallible) as server:
            study = StudyFolder(folder, server.url, clips={"count": 8, "keyframes": 1})
            study.config |= {"question": ["gripper", RAISED, EARLY], "referee": {"model": ["ref", "big"]}}
            study.output, study.samples = study.build("archive"), server.take()
        return study

    return once(tmp_path_factory, "family", run)


@pytest.fixture
def changed(family, tmp_path, server):
    server.script = fallible
    return family.copy(tmp_path / "changed", server.url)


def pairs_in(study, table):
    return list(dict.fromkeys((row["question"], row["referee"]) for row in study.table(table)))


def test_each_question_has_an_eval_and_each_pair_a_router_eval_and_rows(family):
    tasks = ["hands_visible", "raised", "early"]
    tasks += [f"{q}escalation_router_{r}" for q in ("", "raised_", "early_") for r in ("ref", "big")]
    assert {path.name for path in (family.results / "environments").iterdir()} == {*tasks, "README.md"}
    listing = (family.results / "environments/README.md").read_text()
    assert all(f"referee-lab/{task.replace('_', '-')}]" in listing for task in tasks)
    for table in ("gold.csv", "baselines.csv", "routers.csv"):
        assert pairs_in(family, table) == PAIRS
        assert list(family.table(table)[0])[-2:] == ["question", "referee"]
    checks = family.json("validation.json")["checks"]
    assert [(c["question"], c["referee"]) for c in checks if c["name"] == "gold_matches_runs"] == PAIRS
    assert (
        verify(next(family.folder.glob("archives/*"))).content_id == family.json("study.json")["content_id"]
    )


def test_gold_is_what_the_servers_record_and_the_datasets_rows_give(family):
    rows = pd.read_parquet(SAMPLE / "data")
    clips = {row["sha256"][0]: row for row in family.manifest("raised")}
    right = defaultdict(list)
    for call, seed in family.samples:
        if "high above" in call.text and not call.is_candidate:
            clip = clips[hashlib.sha256(call.frames[0]).hexdigest()]
            at = (rows.episode_index == clip["episode"]) & (rows.frame_index == clip["frame_indices"][0])
            truth = "Yes." if rows[at]["observation.state"].item()[2] > -0.04 else "No."
            right[call.model, clip["id"]].append(fallible(call, seed)[0] == truth)
    stated = {
        (r["referee"], r["id"]): r["gold"] for r in family.table("gold.csv") if r["question"] == "raised"
    }
    assert stated == {key: "easy" if all(both) else "hard" for key, both in right.items()}
    assert {row["label_source"] for row in clips.values()} == {
        "column:observation.state[z] above -0.04, margin 0.005"
    }


def test_a_pair_has_the_gold_that_it_has_in_a_study_of_its_own(family, changed, server):
    changed.config |= {"question": RAISED, "referee": {"model": "big"}}
    changed.build()
    assert not server.calls
    assert changed.table("gold.csv") == [
        row for row in family.table("gold.csv") if (row["question"], row["referee"]) == ("raised", "big")
    ]
    left = {path.name for path in (changed.results / "environments").iterdir()}
    assert left == {"raised", "raised_escalation_router", "README.md"}


@pytest.mark.parametrize(("generation", "task"), [("0.2", "early"), ("0.4", "early_escalation_router_big")])
def test_verifiers_fills_in_each_episodes_task_as_we_do(family, server, tmp_path, generation, task):
    is_router = "router" in task
    ours = {
        call.clip: call.body["messages"]
        for call, _ in family.samples
        if "Did it do" in call.text
        and call.is_candidate == is_router
        and ("model big" in call.text) == is_router
    }
    server.script = lambda call, seed: "Hard" if is_router else "Yes"
    environment = tool_environment(f"verifiers-{generation}")
    run_vf_eval(family.results / "environments" / task, environment, generation, "m", server.url, 8, tmp_path)
    assert {call.clip: call.body["messages"] for call in server.calls} == ours
    assert (
        all("{task}" not in call.text and "whole recording" in call.text for call in server.calls)
        or is_router
    )
    assert rewards(tmp_path / "out", generation) == {
        row["id"]: float(row["answer"] in ("yes", "hard")) for row in family.manifest(task)
    }


def test_a_replaced_referee_is_the_only_model_asked_and_compare_pairs_it_with_the_old(
    family, changed, server, capsys
):
    changed.config["models"]["new"] = changed.config["models"]["big"]
    changed.config["referee"]["model"] = ["ref", "new"]
    assert "new: 48 calls are not yet cached" in changed.build("estimate")
    changed.build()
    asked = Counter((call.model, "model new" in call.text) for call, _ in server.take())
    assert asked == {("new", False): 48, ("cand", True): 24}
    assert main(["compare", str(family.results), str(changed.results), "--json"]) == 0
    pairs = json.loads(capsys.readouterr().out)["pairs"]
    assert [(pair["referee_in_a"], pair["referee"]) for pair in pairs] == [("ref", "ref"), ("big", "new")] * 3
    assert not any(pair["gold_changed_clips"] for pair in pairs[::2])


def test_a_referee_that_cannot_run_loses_only_its_own_rows_until_it_can(family, changed, server):
    changed.config["models"]["ref"]["revision"] = "2"
    server.script = lambda call, seed: (
        Refusal(401, "wrong key") if call.model == "ref" else fallible(call, seed)
    )
    assert "ref is left out" in changed.build()
    assert changed.table("gold.csv") == [row for row in family.table("gold.csv") if row["referee"] == "big"]
    assert [lost["referee"] for lost in changed.json("study.json")["not_run"]] == ["ref"] * 3
    assert verify(changed.results).ok
    server.script = fallible
    changed.build()
    assert pairs_in(changed, "baselines.csv") == PAIRS

    for model in changed.config["models"].values():
        model["revision"] = "3"
    server.script = lambda call, seed: Refusal(401, "wrong key")
    assert "ref cannot run" in changed.build("gold", fails=True)


def test_the_validator_names_the_pair_that_is_broken(family, tmp_path):
    evals = shutil.copytree(family.results / "environments", tmp_path / "evals")
    manifest = evals / "raised_escalation_router_big/assets/dev/manifest.jsonl"
    rows = jsonl(manifest)
    rows[0]["answer"] = {"easy": "hard", "hard": "easy"}[rows[0]["answer"]]
    manifest.write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [
        sys.executable,
        ROOT / "workflow/scripts/validate_family.py",
        evals,
        "--output",
        tmp_path / "v.json",
    ]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    checks = json.loads((tmp_path / "v.json").read_text())["checks"]
    failing = {(c["question"], c["referee"]) for c in checks if c["status"] == "fail"}
    assert failing == {("raised", "big")}


def test_a_family_runs_again_from_its_archive_with_no_server(family, tmp_path):
    archive = next(family.folder.glob("archives/*"))
    assert main(["init", str(tmp_path / "theirs"), "--from", str(archive), "--source", str(SAMPLE)]) == 0
    theirs = StudyFolder(tmp_path / "theirs", None)
    theirs.config = yaml.safe_load((theirs.folder / "config/config.yaml").read_text())
    theirs.build("environments")
    assert theirs.json("study.json")["content_id"] == archive.stem


def test_one_label_file_serves_several_questions_and_each_gets_a_page(own, tmp_path, capsys):
    header, *rows = LABELS.splitlines()
    flipped = [row.replace("yes", "x").replace("no", "yes").replace("x", "no") for row in rows]
    lines = [f"{header},check", *(f"{row},lit" for row in rows), *(f"{row},dim" for row in flipped)]
    (own.folder / "labels.csv").write_text("\n".join(lines))
    own.config["question"] = [{"name": name, "text": f"Is it {name}?"} for name in ("lit", "dim")]
    own.build("label", "archive")
    lit, dim = ({row["id"]: row["answer"] for row in own.manifest(name)} for name in ("lit", "dim"))
    assert lit.keys() == dim.keys()
    assert all(lit[clip] != dim[clip] for clip in lit)
    assert "Is it dim?" in (own.results / "label-dim.html").read_text()
    [archive] = own.folder.glob("archives/*")
    assert (
        main(
            ["init", str(tmp_path / "theirs"), "--from", str(archive), "--source", str(own.folder / "videos")]
        )
        == 0
    )

    lines[1] = f"{flipped[0]},lit"
    (own.folder / "labels.csv").write_text("\n".join(lines))
    own.build()
    capsys.readouterr()
    main(["compare", str(archive), str(own.results)])
    assert capsys.readouterr().out.count("The true answer changed on 1 of") == 1

    (own.folder / "labels.csv").write_text(LABELS)
    assert "`check` column" in own.build(fails=True)


def test_a_model_loads_once_for_all_its_questions_splits_and_roles(study, tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/config.json").write_text("{}")
    study.environment["SCRIPTED_STARTS"] = str(tmp_path / "starts")
    served = {"backend": "vllm", "weights": str(tmp_path / "weights"), "device": "cpu"}
    served["command"] = [sys.executable, str(ROOT / "tests/support/scripted_vllm.py")]
    terse = {"name": "terse", "model": "ref", "prompt": "{keyframes} For {referee}: easy or hard?"}
    study.config |= {
        "clips": {"count": 4, "keyframes": 1},
        "question": ["gripper", RAISED],
        "referee": {"model": ["ref", "big"]},
        "train": {"count": 4},
        "candidates": ["ref", terse, "big"],
        "escalate_to": "big",
        "models": {"ref": served, "big": served | {"max_tokens": 9}},
    }
    study.build("candidates", "escalate", "train_referee")
    assert len(jsonl(tmp_path / "starts")) == 2
    assert len(study.runs("train_raised", "big")) == 8


def test_keep_dev_adds_a_training_split_and_keeps_every_scored_clip(again, finished, server, tmp_path):
    again.config |= {"train": {"count": 6}, "probe": {"encoder": tiny_encoder(tmp_path / "encoder").encoder}}
    assert "add `keep_dev: true`" in again.build("fetch")
    again.config["train"]["keep_dev"] = True
    again.build("environments")
    assert again.table("gold.csv") == finished.table("gold.csv")
    assert Counter(call.model for call, _ in server.take()) == {"ref": 12}
    dev, train = ({row["episode"] for row in again.manifest(split=split)} for split in ("dev", "train"))
    assert not dev & train
    again.config["clips"]["count"] = 60
    assert "none is left to train on" in again.build("keyframes", fails=True)
