import math
import random
import re
from collections import Counter

import pytest

from referee_lab.family.significance import p_value
from referee_lab.report.gallery import MAX_SHOWN_CHARS
from tests.support.audits import write_rows
from tests.support.model_server import Refusal, by_darkness
from tests.support.studies import shared_data


def opened(study, page):
    study.output = study.build("report")
    page.goto((study.results / "report.html").as_uri())
    return page


def cells(page, table, row):
    heading = page.get_by_role("rowheader", name=row, exact=True)
    return page.get_by_role("region", name=table).locator("tr", has=heading).locator("td").all_inner_texts()


def unsure_where_wrong(call, seed):
    coins = random.Random(call.clip)
    truth, wrong = coins.random() < 0.7, coins.random() < 0.25 and call.model == "ref"
    sure = coins.uniform(0.5, 0.7) if wrong else coins.uniform(0.8, 1)
    said, other = ("Yes", "No") if truth != wrong else ("No", "Yes")
    return "Easy" if call.is_candidate else (said, {said: math.log(sure), other: math.log(1 - sure)})


def test_a_certified_study_leads_with_its_promise_and_its_whole_bill(study, server, page):
    server.script = unsure_where_wrong
    study.config |= {
        "dataset": {"source": str(shared_data("droid-exterior"))},
        "clips": {"count": 100, "keyframes": 1},
        "labels": {"model": "big"},
        "escalate_to": "big",
        "route": {"max_error": 0.15},
    }
    prices = {"ref": 1, "big": 25, "cand": 2}
    for name, price in prices.items():
        study.config["models"][name]["cost"] = price
    opened(study, page)
    router, asked = study.json("router.json"), Counter(call.model for call, _ in server.take())
    coverage = router["evidence"]["coverage"]
    assert page.inner_text("h1") in study.json("study.json")["question"]["text"]
    assert "hands-visible" not in page.title() + page.inner_text("header")
    assert f"kept for about {coverage:.0%}" in page.inner_text("#lead") in study.output
    assert router["promise"] in page.inner_text("#promise")
    spent = sum(prices[name] * calls for name, calls in asked.items())
    assert f"{spent:,} spent, where big alone costs 2,500" in " ".join(page.inner_text("#cost").split())
    for part in ("#next", "#cost"):
        assert page.locator(part).bounding_box()["y"] < page.viewport_size["height"]

    # The router accepts no wrong answer here, so the point lies on the top edge.
    frame, dot = page.locator("#cascade .plot > svg"), page.locator("#cascade .marked")
    assert float(dot.get_attribute("cx")[:-1]) == pytest.approx(100 * (1 - coverage), abs=0.01)
    assert float(dot.get_attribute("cy")[:-1]) < 15 and frame.bounding_box()["width"] > 500


def test_missing_logprobs_and_a_dead_stronger_model_are_warned_of(study, server, page):
    server.script = lambda call, seed: (
        Refusal(500, "on fire") if call.model == "big" else by_darkness(call, seed)[0]
    )
    study.config |= {"escalate_to": "big", "route": {"max_error": 0.1}}
    warnings = opened(study, page).inner_text("#warnings")
    assert "answers of ref had no logprobs" in warnings
    assert "Every call to big (stronger model) failed" in warnings
    assert page.inner_text("#status") == "Not certified" and "audit" in page.inner_text("#next")
    assert "would do" not in page.inner_text("main")


def test_a_worse_stronger_model_is_warned_of(study, server, page):
    server.script = lambda call, seed: "Who knows" if call.model == "big" else by_darkness(call, seed)
    study.config |= {"escalate_to": "big", "route": {"max_error": 0.1}}
    warnings = opened(study, page).inner_text("#warnings")
    assert "big is no better than the referee: it is right on 0.0%" in warnings and "logprobs" not in warnings


def test_a_study_of_one_class_is_not_praised(study, server, page):
    server.script = lambda call, seed: "Easy" if call.is_candidate else "Yes"
    study.folder.mkdir()
    labels = [{"episode": episode, "start": 0, "end": 2, "answer": "yes"} for episode in range(4)]
    write_rows(study.folder / "labels.csv", labels)
    study.config["labels"] = "labels.csv"
    assert 'Every clip is labelled "yes"' in opened(study, page).inner_text("#lead")
    assert "nothing for a candidate" in page.inner_text("#verdict")
    assert "Noise ceiling" not in page.inner_text("main")
    passed = {check["name"] for check in study.json("validation.json")["checks"] if check["status"] == "pass"}
    assert passed.isdisjoint({"no_shortcut", "gold_is_not_the_label", "enough_clips", "referee_beats_chance"})


@pytest.mark.parametrize("failing", [{"cand"}, {"cand", "big"}])
def test_a_candidate_has_one_accuracy_whatever_calls_failed(study, server, page, failing):
    def script(call, seed):
        fails = call.model in failing and random.Random(call.clip + call.model).random() < 0.3
        return Refusal(400, "no thanks") if fails else by_darkness(call, seed)

    server.script = script
    study.config |= {
        "clips": {"count": 20, "keyframes": 1},
        "escalate_to": "big",
        "route": {"max_error": 0.1},
    }
    opened(study, page)
    answered = [run["correct"] for run in study.runs("escalation_router", "cand") if run["error"] is None]
    accuracy = f"{sum(answered) / len(answered):.1%}"
    assert sum(answered) > 0 and len(answered) < 20 and cells(page, "Baselines", "cand")[0] == accuracy
    assert cells(page, "Routers", "candidate:cand")[4] == ("See Baselines" if "big" in failing else accuracy)
    assert f"{20 - len(answered)} of the 20 calls to cand (candidate) failed" in page.inner_text("#warnings")


def test_a_long_reply_keeps_its_answer(study, server, page):
    musing = "Let me think. " * MAX_SHOWN_CHARS
    server.script = lambda call, seed: (
        f"{musing}Answer: hard" if call.is_candidate else by_darkness(call, seed)
    )
    reply = opened(study, page).locator(".card li", has_text="candidate cand").first
    assert reply.locator("samp").inner_text().endswith("Answer: hard")
    assert "read as “hard”" in reply.inner_text() and len(reply.inner_text()) < MAX_SHOWN_CHARS + 200


@pytest.mark.parametrize("chance", [0.0, 1e-30, 0.0009, 0.001, 0.004, 0.049, 0.5, 1.0])
def test_a_p_value_never_reads_as_zero(chance):
    sign, figure = re.fullmatch(r"p ([<=]) ([\d.]+)", p_value(chance)).groups()
    assert float(figure) > 0 and (chance < float(figure) if sign == "<" else chance == float(figure))
