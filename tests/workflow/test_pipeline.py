import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest
import yaml

from referee_lab import config as schema
from referee_lab.errors import UserError
from referee_lab.pipeline.loading import load_study
from tests.support.hub_server import COMMIT, HubServer
from tests.support.model_server import Refusal, by_darkness
from tests.support.studies import ROOT, shared_data


def test_gold_and_baselines_are_what_the_servers_own_record_gives(finished):
    clip_of = {tuple(row["sha256"]): row for row in finished.manifest()}
    right, predicted = defaultdict(list), {}
    for call, seed in finished.samples:
        row = clip_of[tuple(hashlib.sha256(frame).hexdigest() for frame in call.frames)]
        said = by_darkness(call, seed)[0].lower().rstrip(".")
        assert call.body["temperature"] == (0 if call.is_candidate else 0.7)
        if call.is_candidate:
            predicted[row["id"]] = said
        else:
            right[row["id"]].append(said == row["answer"])
    assert len(finished.samples) == 60
    gold = {clip: "easy" if all(two) else "hard" for clip, two in right.items()}
    assert {row["id"]: row["gold"] for row in finished.table("gold.csv")} == gold
    assert {row["id"]: row["answer"] for row in finished.manifest("escalation_router")} == gold
    [baseline] = finished.table("baselines.csv")
    assert float(baseline["accuracy"]) == sum(predicted[clip] == gold[clip] for clip in gold) / 20
    assert re.search(r"Model +\| Accuracy \| Scored \| Errors(.|\n)*constant-answer ceiling", finished.output)


def test_every_candidate_prompt_is_the_same_and_names_the_referee_and_its_question(finished):
    [prompt] = {call.text for call, _ in finished.samples if call.is_candidate}
    assert "model ref " in prompt
    assert schema.WORDINGS["gripper"]["text"] in prompt


def test_every_job_leaves_a_log_and_a_benchmark(finished):
    logs = {path.stem for path in (finished.folder / "logs").rglob("*.log")}
    assert (
        logs == {path.stem for path in (finished.folder / "logs").rglob("*.tsv")} >= {"fetch", "gold", "seal"}
    )


def test_failed_calls_are_not_wrong_answers_and_one_command_retries_just_them(study, server):
    seen = defaultdict(list)

    def flaky(call, seed):
        if call.clip not in seen[call.model]:
            seen[call.model].append(call.clip)
        place = seen[call.model].index(call.clip)
        if place == 0:
            return Refusal(500, f"key {call.headers['Authorization']} in {os.path.expanduser('~')}/x")  # noqa: PTH111
        return "Who knows?" if place == 1 else by_darkness(call, seed)

    server.script = flaky
    study.environment["MY_KEY"] = "sk-very-secret"
    for model in study.config["models"].values():
        model |= {"api_key_env": "MY_KEY", "concurrency": 1}
    study.build()
    assert (len(study.manifest()), len(study.manifest("escalation_router"))) == (12, 11)
    assert "a referee call failed" in study.table("left_out.csv")[0]["reason"]
    [row] = study.table("baselines.csv")
    assert (row["scored"], row["errors"], row["unparsed"]) == ("10", "1", "1")
    for file in (path for path in study.folder.rglob("*") if path.is_file()):
        assert b"sk-very-secret" not in file.read_bytes(), file
        if study.results in file.parents:
            assert not re.search(
                f"{study.folder}|{ROOT}|{os.environ['HOME']}/".encode(), file.read_bytes()
            ), file

    server.script = by_darkness
    server.take()
    study.run("baselines", "--forcerun", "referee", "candidates")
    assert sorted(call.model for call, _ in server.take()) == ["cand", "cand", "ref", "ref"]
    assert study.table("baselines.csv")[0]["scored"] == "12"


def test_too_many_lost_clips_fail_gold_and_the_same_command_recovers(study, server):
    server.script = lambda call, seed: Refusal(503) if call.clip < "9" else by_darkness(call, seed)
    assert "referee.max_lost allows 25%" in study.build("gold", fails=True)
    answered = len(server.take())
    server.script = by_darkness
    study.build("gold")
    assert answered + len(server.take()) == 24


def test_four_clips_of_one_class_finish_with_undefined_statistics_empty(study, server):
    server.script = lambda call, seed: "Yes"
    study.folder.mkdir()
    (study.folder / "four.csv").write_text(
        "episode,start,answer\n" + "".join(f"0,{n},yes\n" for n in range(4))
    )
    study.config |= {"labels": "four.csv", "route": {}}
    study.build()
    [row] = study.table("baselines.csv")
    assert (row["accuracy"], row["auroc"], row["balanced_accuracy"], row["accuracy_low"]) == (
        "0.0",
        "",
        "",
        "",
    )
    assert not any("Not checked" in check["detail"] for check in study.json("validation.json")["checks"])
    assert study.json("router.json")["threshold"] is None


def test_the_default_study_plans_anywhere_and_names_the_demo_without_a_gpu(tmp_path):
    (tmp_path / "config").symlink_to(ROOT / "config")

    def snakemake(*arguments):
        command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "all", *arguments]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    planned = snakemake("--dry-run", "--config", "results=elsewhere")
    assert planned.returncode == 0
    assert "elsewhere/runs/hands_visible/qwen2.5vl_7b.jsonl" in planned.stdout
    assert "qwen" not in snakemake("--dry-run", "--configfile", "config/demo.yaml").stdout
    assert not (tmp_path / "elsewhere").exists()
    stopped = snakemake()
    assert stopped.returncode
    assert "make demo" in stopped.stderr
    assert "Traceback" not in stopped.stderr


def test_a_study_of_the_hub_names_its_commit_and_licence_and_never_fetches_twice(study, tmp_path):
    with HubServer({"lerobot/droid_1.0.1": shared_data("droid-17")}) as hub:
        study.environment |= hub.environment | {"HF_HOME": str(tmp_path / "hf")}
        study.config["dataset"] = yaml.safe_load((ROOT / "config/config.yaml").read_text())["dataset"]
        study.config["dataset"]["revision"] = None
        study.run("keyframes")
        # The sample's fourth file is an orphan, which no episode refers to.
        assert len([name for name in hub.sent if name.startswith("videos/")]) == 3
    shutil.rmtree(study.folder / ".results.work")
    study.build("environments")
    assert {row["revision"] for row in study.manifest()} == {COMMIT}
    assert "CC BY 4.0" in (study.results / "environments/hands_visible/ATTRIBUTION.md").read_text()


def test_an_unreachable_referee_stops_the_run_before_it_starts(study):
    study.config["models"]["ref"]["url"] = "http://127.0.0.1:1/v1"
    output = study.build(fails=True)
    assert "cannot be reached" in output
    assert not study.ran


def test_a_new_question_on_own_videos_gets_its_own_evals_and_honest_credits(study, server):
    videos = sorted(shared_data("droid-exterior").rglob("*.mp4"))[:4]
    (study.folder / "my vidéos").mkdir(parents=True)
    for number, video in enumerate(videos):
        (study.folder / "my vidéos" / f"take {number}: a.mp4").symlink_to(video)
    rows = [
        f"take {number}: a.mp4;0,5;2;{answer}"
        for number, answer in enumerate(["full", "empty", "Half full", "full"])
    ]
    (study.folder / "mine.csv").write_text("\n".join(["episode;start;end;answer", *rows]))
    del study.config["clips"]
    question = {
        "name": "cup-state",
        "text": "How full is the cup?",
        "answers": ["full", "half full", "empty"],
    }
    study.config |= {"dataset": {"source": "my vidéos"}, "labels": "mine.csv", "question": question}
    server.script = lambda call, seed: "Hard" if call.is_candidate else "Half full."
    study.build()
    assert sorted(row["gold"] for row in study.table("gold.csv")) == ["easy", "hard", "hard", "hard"]
    assert {
        (row["label_source"], row["crop"], row["frame_indices"][0]) for row in study.manifest("cup_state")
    } == {("file:mine.csv", None, 15)}
    for task in ("cup_state", "cup_state_escalation_router"):
        credit = (study.results / "environments" / task / "ATTRIBUTION.md").read_text()
        assert "mine.csv" in credit
        assert not re.search("DROID|human|hand-", credit)


MINIMAL = {
    "dataset": {"source": "a/b"},
    "referee": {"model": "m"},
    "models": {"m": {"backend": "openai", "url": "http://127.0.0.1:1"}},
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clips": {"cuont": 4}}, "clips.cuont: there is no such key here. Did you mean `count`"),
        ({"clips": {"count": 0}}, "clips.count: Input should be greater"),
        ({"dataset": {"source": "a/b", "shards": "some"}}, r"dataset.shards: "),
        ({"referee": {"model": "x"}}, '"x" is not under `models`'),
        ({"models": {"m": {"backend": "vllm"}}}, "models.m.weights: it is required"),
        (
            {"models": {"m": {"backend": "openai", "url": "http://me:secret@h"}}},
            "a password or key in the address",
        ),
        ({"labels": {"model": "m"}}, "cannot check itself"),
        ({"labels": ["a.csv", "b.csv"]}, "labels: write constructed, the path of one label file"),
        ({"candidate_prompt": "{model}?"}, "{model} cannot be filled in"),
        ({"candidates": ["m", {"name": "m", "prompt": "Easy?"}]}, '"m" is listed twice'),
        ({"candidates": [{"name": "a", "learn": True}]}, "learns from a training split"),
        ({"candidates": [{"name": "a", "model": "x"}]}, '"x" is not under `models`'),
        ({"candidates": [{"name": "a", "modle": "m"}]}, r"candidates.0.modle: .*Did you mean `model`"),
        ({"train": {"count": 9, "labels": {"model": "m"}}}, "cannot check itself"),
        ({"question": {"text": "Is it closed?"}, "max_cost": 5}, "which has no `cost`"),
        ({"referee": None}, "referee: it is required"),
        ({"question": {"text": "Cup?", "answers": ["a", "b"]}}, "its own `name`"),
        ({"question": ["gripper", "hands"]}, 'two are named "hands-visible"'),
        ({"question": ["gripper", {"text": "Up?", "labls": "a"}]}, "question.1.labls: .*mean `labels`"),
        ({"question": {"text": "Up?", "labls": "a"}}, "question.labls: "),
        ({"labels": {"column": "x"}}, "labels: give exactly one of `above`"),
        ({"labels": {"column": "x", "equals": 1, "margin": 1}}, "`margin` goes with"),
        ({"referee": {"model": ["m", "m"]}}, 'two are named "m"'),
        ({"route": {"referee": "x"}}, 'route.referee: the study has no "x"'),
        ({"question": [{"name": f"q{n}", "text": "?"} for n in range(401)]}, "401 pairs"),
        (
            {"question": [{"name": name, "text": "?"} for name in ("a", "a-escalation-router")]},
            "would both be stored as a_escalation_router",
        ),
        (
            {
                "question": {"name": "n", "text": "?", "answers": [1, 2]},
                "labels": {"column": "x", "above": 1},
            },
            "a column can only say yes or no",
        ),
        ({"results": "."}, "lies inside `results`"),
    ],
)
def test_a_wrong_config_names_the_key_and_the_fix(change, message):
    with pytest.raises(UserError, match=message) as error:
        load_study(MINIMAL | change)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("question", "message"),
    [("hands", "only say whether a gripper"), ({"text": "Is the gripper closed?"}, "`labels: constructed`")],
)
def test_constructed_labels_are_refused_for_another_question(study, question, message):
    study.config["question"] = question
    assert message in study.build(fails=True)
    assert not study.ran


def test_a_reworded_candidate_prompt_is_what_candidates_get_and_what_the_eval_ships(again, server):
    again.config["candidate_prompt"] = (
        "Think of {referee}. {keyframes} It was asked: {question} So, easy or hard?"
    )
    again.build("environments")
    asked = schema.WORDINGS["gripper"]["text"]
    prompt = ["Think of ref.", f"It was asked: {asked} Answer yes or no. So, easy or hard?"]
    assert [call.text for call, _ in server.take()] == [" ".join(prompt)] * 20
    assert again.json("environments/escalation_router/assets/dev/eval.json")["prompt"] == prompt


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "s.yaml").write_text("clips:\n  count: 1\n  count: 2\n")
    with pytest.raises(UserError, match='line 3: "count" is given twice'):
        load_study(MINIMAL, [tmp_path / "s.yaml"])


def test_shipped_configs_load_and_the_reference_names_every_key():
    for file in [*(ROOT / "config").glob("*.yaml"), *(ROOT / "benchmarks/studies").glob("*.yaml")]:
        load_study(yaml.safe_load(file.read_text()), [file])
    reference = (ROOT / "config/README.md").read_text()
    sections = [s for s in vars(schema).values() if isinstance(s, type) and issubclass(s, schema.Section)]
    assert [
        key for s in sections for key in s.key_names() if not re.search(rf"[`.]{key}[`.]", reference)
    ] == []
