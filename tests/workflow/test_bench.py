"""The bench: every kind of candidate on two referees, one of which is blinded by a lamp."""

import math
import random
import shutil
import xml.etree.ElementTree as ElementTree
from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from referee_lab.provenance.verify import verify
from tests.support.encoders import picture, tiny_encoder
from tests.support.model_server import ModelServer
from tests.support.studies import StudyFolder, once
from tests.support.videos import write_video
from tests.workflow.test_manual import blocks

VIDEOS, SECONDS = 24, 6
ROUTERS = """
import numpy as np
from PIL import Image

def lamp(train, dev):
    assert list(dev) == ["id", "frames", "episode", "question", "referee"]
    assert list(train) == [*dev, "answer", "gold", "repeats_correct", "p_easy"]
    assert len(train) and list(dev.id) != sorted(dev.id)
    return [np.asarray(Image.open(frames[0]).convert("L"))[-12:, -12:].mean() for frames in dev.frames]

def broken(train, dev):
    return dev.answer
"""


def scripted(call, seed):
    """The truth is a bar on the left. `ref` is wrong where the lamp is lit, and `other` by a coin."""
    truth, is_lit = call.grey[:, :10].mean() > 120, call.grey[-12:, -12:].mean() > 120
    wrong = {"ref": is_lit, "other": random.Random(call.clip).random() < 0.3, "big": False}[call.model]
    said, other = ("Yes", "No") if truth != wrong else ("No", "Yes")
    return said, {said: math.log(0.99), other: math.log(0.01)}


def lamp_study(folder, url):
    rng, rows = np.random.default_rng(0), ["episode,start,end,answer"]
    for video in range(VIDEOS):
        frames = []
        for second in range(SECONDS):
            frames.append(picture(video * SECONDS + second, lit=rng.random() < 0.3, side=14))
            frames[-1][:, :12] += np.uint8(160 * (second % 2))
            rows.append(f"{video}.mp4,{second},{second + 1},{['no', 'yes'][second % 2]}")
        write_video(folder / f"videos/{video}.mp4", frames, fps=1)
    (folder / "labels.csv").write_text("\n".join(rows))
    (folder / "routers.py").write_text(ROUTERS)
    (folder / "my_router.py").write_text(*blocks("docs/add-a-router.md", "python"))
    study = StudyFolder(folder, url, dataset={"source": "videos"}, labels="labels.csv", batches=1)
    study.config |= {
        "clips": {"seconds": 1, "keyframes": 1},
        "train": {"count": 100, "share": 0.5},
        "referee": {"model": ["ref", "other"]},
        "candidates": [
            {"name": "learned", "learn": True},
            {"name": "mine", "function": "routers.py:lamp"},
            {"name": "broken", "function": "routers.py:broken"},
            {"name": "manual", "function": "my_router.py:predict"},
        ],
        "probe": {"encoder": tiny_encoder(folder.with_name("lamp-encoder"), hidden_size=64).encoder},
        "escalate_to": "big",
        "route": {"share": 0.35, "router_name": "learned"},
    }
    study.config["models"]["other"] = dict(study.config["models"]["ref"])
    return study


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    def run(folder):
        with ModelServer(scripted) as running:
            study = lamp_study(folder, running.url)
            study.output = study.build("all", "route")
        return study

    return once(tmp_path_factory, "bench", run)


@pytest.fixture
def changed(bench, server, tmp_path):
    server.script = scripted
    return bench.copy(tmp_path / "changed", server.url)


def by_name(study, table, name="model", referee="ref"):
    return {row[name]: row for row in study.table(table) if row["referee"] == referee}


def test_the_learner_finds_a_cue_that_has_nothing_to_do_with_the_answer(bench):
    learned = by_name(bench, "baselines.csv")["learned"]
    assert float(learned["accuracy"]) >= 0.95
    assert learned["predicts_referee"] == "yes"
    assert float(learned["lead_low"]) > 0
    assert by_name(bench, "baselines.csv", referee="other")["learned"]["predicts_referee"] != "yes"


def test_the_manuals_router_finds_it_too(bench):
    assert float(by_name(bench, "baselines.csv")["manual"]["accuracy"]) >= 0.95


def test_both_tables_follow_from_scores_csv(bench):
    hard = {(row["referee"], row["id"]): row["gold"] == "hard" for row in bench.table("gold.csv")}
    scored = defaultdict(list)
    for row in bench.table("scores.csv"):
        scored[row["referee"], row["predictor"]].append(
            (hard[row["referee"], row["id"]], float(row["score"]))
        )
    assert {name for _, name in scored} >= {"learned", "mine", "question only", "confidence", "random"}
    routers = {
        (row["referee"], row["router"].removeprefix("candidate:")): row for row in bench.table("routers.csv")
    }
    assert routers.keys() == scored.keys()
    for key, row in routers.items():
        assert float(row["auroc"]) == pytest.approx(roc_auc_score(*zip(*scored[key], strict=True)))
    for row in bench.table("baselines.csv"):
        shared = ("accuracy", "auroc", "auroc_within_low", "predicts_referee")
        assert row["model"] == "broken" or all(
            row[key] == routers[row["referee"], row["model"]][key] for key in shared
        )
    assert verify(bench.results).ok


def test_a_function_that_raises_is_not_run_and_one_that_only_ranks_has_no_accuracy(bench):
    rows = by_name(bench, "baselines.csv")
    assert (rows["mine"]["accuracy"], rows["mine"]["auroc_within"]) == ("", "1.0")
    assert rows["broken"]["status"] == "not run"
    assert rows["broken"]["reason"] == "it raised AttributeError, at line 12 of routers.py."
    assert "no attribute 'answer'" in (bench.folder / "logs/results/function.broken.log").read_text()


def test_what_was_learned_of_one_referee_does_not_carry_to_the_other(bench):
    rows = {
        (r["trained_on"], r["scored_on"]): r
        for r in bench.table("transfer.csv")
        if r["predictor"] == "learned"
    }
    assert len(rows) == 4
    assert rows["ref", "ref"]["auroc_within"] == by_name(bench, "baselines.csv")["learned"]["auroc_within"]
    assert rows["ref", "other"]["predicts_referee"] != "yes"


def routed_accuracy(study, share):
    decisions = study.table("decisions.csv")
    assert sum(row["decision"] == "escalate" for row in decisions) == round(share * VIDEOS * SECONDS)
    return np.mean(
        [row["final_answer"] == ["no", "yes"][round(float(row["start"])) % 2] for row in decisions]
    )


def test_the_learned_router_escalates_its_share_and_gives_the_accuracy_that_it_stated(bench):
    router = bench.json("router.json")
    assert (router["router"], router["promise"]) == ("candidate:learned", None)
    assert (
        router["expected"]["accuracy_low"]
        <= routed_accuracy(bench, 0.35)
        <= router["expected"]["accuracy_high"]
    )
    assert routed_accuracy(bench, 0.35) > 0.95
    assert "escalates the 35% of clips that it doubts most, and promises nothing" in bench.output


def test_another_study_borrows_the_learned_router_at_its_own_share(bench, changed):
    shutil.rmtree(changed.results)
    for key in ("train", "labels", "candidates"):
        del changed.config[key]
    changed.config["route"] = {"router": str(bench.results / "router.json"), "share": 0.5}
    assert "expect" not in changed.build("route")
    assert routed_accuracy(changed, 0.5) > 0.97


def test_an_edited_function_runs_again_and_can_be_the_router_beside_a_file(changed, server):
    (changed.folder / "routers.py").write_text(ROUTERS.replace(".mean() for", ".mean() / 255 for"))
    gold = changed.table("gold.csv")
    rows = [f"{row['id']},{row['referee']},{int(row['gold'] == 'hard')}" for row in gold[1:]]
    (changed.folder / "theirs.csv").write_text("\n".join(["id,referee,score", *rows]))
    changed.config["candidates"][2:] = [{"name": "theirs", "file": "theirs.csv"}]
    changed.config["route"]["router_name"] = "mine"
    changed.build("route")
    rows = by_name(changed, "baselines.csv")
    assert (rows["mine"]["accuracy"], rows["theirs"]["accuracy"], rows["theirs"]["errors"]) == (
        "1.0",
        "1.0",
        "1",
    )
    assert routed_accuracy(changed, 0.35) > 0.95
    assert {call.model for call, _ in server.take()} <= {"big"}


def test_a_missing_encoder_costs_only_the_learned_row(changed):
    changed.config |= {"probe": {"encoder": "no/such/folder"}, "route": {"share": 0.2}}
    del changed.config["candidates"][2:]
    assert "probe.encoder" in changed.build()
    assert by_name(changed, "baselines.csv")["learned"]["status"] == "not run"
    assert "learned was not run: its image encoder" in (changed.results / "report.html").read_text()
    assert changed.json("router.json")["router"] == "candidate:mine"
    assert verify(changed.results).ok


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"route": {"share": 0.2, "router_name": "cand"}},
            '"cand" is not a router that this study can apply',
        ),
        (
            {"candidates": [{"name": "mine", "function": "absent.py:predict"}]},
            "absent.py, but there is no such file",
        ),
    ],
)
def test_a_router_that_cannot_be_had_is_refused_before_any_call(study, server, change, message):
    study.config |= change
    assert message in study.build(fails=True)
    assert not server.calls


def test_each_cell_of_the_grid_opens_its_pair_and_the_figures_stand_alone(bench, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((bench.results / "report.html").as_uri())
    assert (page.locator(".cell").count(), page.locator(".pair:visible").count()) == (2, 0)
    page.locator(".cell").first.press("Enter")
    assert "Yes." in page.locator(".pair:visible").locator("[id^=prediction]").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".pair:visible .frame").first.press("Enter")
    assert page.locator("#enlarged img").bounding_box()["width"] > 300
    for name in ("family", "escalation_router_ref/prediction", "escalation_router_ref/escalation"):
        drawn = ElementTree.parse(bench.results / f"figures/{name}.svg").getroot()
        assert any(
            "candidate:" in (part.text or "") for part in drawn.iter("{http://www.w3.org/2000/svg}text")
        )
        assert not any("class" in part.attrib for part in drawn.iter())
