import math
import random
from collections import Counter

import pytest

from referee_lab.cli.main import main
from tests.support.browsers import visit
from tests.support.model_server import ModelServer
from tests.support.studies import StudyFolder, once, shared_data


def script(call, seed):
    """The truth is a coin per clip. The referee is wrong, and unsure, on about a quarter of clips."""
    coins = random.Random(call.clip)
    truth, wrong = coins.random() < 0.7, coins.random() < 0.25 and call.model == "ref"
    if call.is_candidate:
        return "Easy"
    sure = coins.uniform(0.5, 0.7) if wrong else coins.uniform(0.8, 1)
    said, other = ("Yes", "No") if truth != wrong else ("No", "Yes")
    return said, {said: math.log(sure), other: math.log(1 - sure)}


def route_and_seal(folder):
    with ModelServer(script) as running:
        study = StudyFolder(
            folder,
            running.url,
            dataset={"source": str(shared_data("droid-exterior"))},
            clips={"count": 100, "keyframes": 1},
            labels={"model": "big"},
            routers=["agreement"],
            escalate_to="big",
            route={"max_error": 0.15},
            batches=1,
        )
        study.config["models"]["ref"]["cost"], study.config["models"]["big"]["cost"] = 1, 10
        study.output = study.build("route")
        study.build()
        study.asked = [call.model for call, _ in running.take()]
    return study


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    return once(tmp_path_factory, "routed", route_and_seal)


def test_route_decides_every_clip_and_keeps_a_promise_of_agreement(routed):
    decisions, router = routed.table("decisions.csv"), routed.json("router.json")
    assert len(decisions) >= 200
    assert len({row["episode"] for row in decisions}) == 100
    assert all(
        (row["decision"] == "accept") == (float(row["score"]) <= router["threshold"]) for row in decisions
    )
    escalated = {row["id"]: row["final_answer"] for row in decisions if row["decision"] == "escalate"}
    assert escalated == {run["id"]: run["answer"] for run in routed.runs("unlabelled_strong_answers", "big")}
    share = len(escalated) / len(decisions)
    accepted = Counter(row["episode"] for row in decisions if row["decision"] == "accept")
    assert max(accepted.values()) == router["episode_cap"]
    assert 1 - share == pytest.approx(router["evidence"]["coverage"], abs=0.1)
    # The server's own record, but for the repeats that made gold: those serve the evals.
    spent = sum({"ref": 1, "big": 10, "cand": 0}[model] for model in routed.asked) - 2 * 100
    assert share < 0.7
    assert routed.json("route.json")["cost_saved"] == pytest.approx(1 - spent / 10 / len(decisions))
    assert "at most 15% of the accepted answers disagree with big" in routed.output
    assert f"({share:.1%})" in routed.output
    assert {(row["label_source"], row["crop"]) for row in routed.manifest()} == {("model:big", None)}
    assert main(["verify", str(routed.results)]) == 0


def test_routers_are_compared_on_the_same_clips_and_without_golds_samples(routed):
    rows = {row["router"]: row for row in routed.table("routers.csv")}
    assert rows.keys() >= {
        "constant",
        "random",
        "image statistics",
        "candidate:cand",
        "confidence",
        "agreement",
    }
    assert {row["clips"] for row in rows.values()} == {"100"}
    assert (float(rows["confidence"]["auroc_errors"]), float(rows["constant"]["apgr"])) == (1, 0.5)
    assert float(rows["confidence"]["apgr"]) > 0.8
    assert rows["agreement"]["calls_per_clip"] == "4"
    assert {run["repeat"] for run in routed.runs("extra_samples")}.isdisjoint(
        run["repeat"] for run in routed.runs()
    )


def test_the_review_page_shows_the_worst_escalated_clip_first(routed, page):
    worst = max(routed.table("decisions.csv"), key=lambda row: float(row["score"]) % 2)
    visit(page, routed.results / "review.html")
    assert f"Episode {worst['episode']}, {float(worst['start']):g} s" in page.inner_text("#status")


def test_decisions_of_an_earlier_config_stay_and_are_marked_outdated(routed, server, tmp_path):
    again = routed.copy(tmp_path / "again", server.url)
    again.config["route"]["max_error"] = 0.2
    assert "Outdated in results" in again.build()
    routes = [name for name in again.hashes() if "decisions" in name or "unlabelled" in name]
    assert routes
    assert set(routes) <= set(again.json("seal.json")["outdated"])
    assert not server.take()


def test_a_router_that_accepts_nothing_says_so_before_the_footage_is_asked_about(routed, server, tmp_path):
    again = routed.copy(tmp_path / "again", server.url)
    again.config["route"]["max_error"] = 0.01
    again.build("routers")
    output = again.build("route")
    assert output.index("every clip will be escalated") < output.index("route_referee:")
    assert {row["decision"] for row in again.table("decisions.csv")} == {"escalate"}


@pytest.fixture
def borrower(routed, study, server):
    """A study with no labels, which applies the other's router to new footage."""
    server.script = script
    study.config |= {
        "clips": {"keyframes": 1},
        "route": {"router": str(routed.results / "router.json")},
        "batches": 1,
    }
    return study


def test_a_borrowed_router_needs_no_labels_whatever_the_question(borrower):
    borrower.config["question"] = "hands"
    assert "made for another question" in borrower.build(fails=True)


def test_drifted_footage_gets_a_warning_and_no_promise(borrower):
    output = borrower.build("route")
    assert "has drifted" in output
    assert "With 95% confidence" not in output
    assert "every clip will be escalated" not in output
    assert {(row["decision"], row["final_answer"]) for row in borrower.table("decisions.csv")} == {
        ("escalate", "")
    }
    assert borrower.json("route.json")["promise"] is None
    assert not (borrower.results / "gold.csv").exists()


@pytest.mark.parametrize(
    ("change", "part"),
    [({"referee": {"model": "cand"}}, "referee"), ({"question": {"text": "A claw?"}}, "question")],
)
def test_a_router_made_for_something_else_is_refused_before_any_call(borrower, server, change, part):
    borrower.config |= change
    assert f"was made for another {part}" in borrower.build("route", fails=True)
    assert not server.take()


def test_the_real_probe_outdoes_a_guessing_referee_and_is_stored_as_numbers(study, server):
    server.script = lambda call, seed: random.Random(call.clip).choice(["Yes", "No"])
    study.config |= {
        "clips": {"count": 56, "keyframes": 1},
        "candidates": [],
        "routers": ["probe"],
        "batches": 1,
    }
    study.config["route"] = {"clips_per_episode": 1, "max_error": 0.3}
    output = study.build("route", "report")
    assert "The probe by itself answers the question better" in output
    assert "support no promise" in output
    assert (
        float({row["router"]: row for row in study.table("routers.csv")}["probe+referee"]["auroc_errors"])
        > 0.9
    )
    router = study.json("router.json")
    assert len(router["fitted"]["probe"]["weights"][0]) == 384
    assert len(router["encoder"]["revision"]) == 40
    assert len(study.table("decisions.csv")) == 28
