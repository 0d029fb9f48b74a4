import html
import math
import random
import re
from collections import Counter

import pytest

from referee_lab.family.significance import p_value
from referee_lab.report.study.gallery import MAX_SHOWN_CHARS
from tests.support.audits import write_rows
from tests.support.model_server import Refusal, by_darkness
from tests.support.studies import shared_data


def words(study):
    """What the report says, without the cost of a browser."""
    study.build("report")
    main = (study.results / "report.html").read_text().partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def unsure_where_wrong(call, seed):
    coins = random.Random(call.clip)
    truth, wrong = coins.random() < 0.7, coins.random() < 0.25 and call.model == "ref"
    sure = coins.uniform(0.5, 0.7) if wrong else coins.uniform(0.8, 1)
    said, other = ("Yes", "No") if truth != wrong else ("No", "Yes")
    return "Easy" if call.is_candidate else (said, {said: math.log(sure), other: math.log(1 - sure)})


def test_a_certified_study_gives_its_promise_and_its_whole_bill(study, server, page):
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
    output = study.build("report")
    page.goto((study.results / "report.html").as_uri())
    router, asked = study.json("router.json"), Counter(call.model for call, _ in server.take())
    coverage = router["evidence"]["coverage"]
    assert page.inner_text("h1") in study.json("study.json")["pairs"][0]["question"]["text"]
    assert "hands-visible" not in page.title() + page.inner_text("header")
    assert f"kept for about {coverage:.0%}" in page.inner_text("#certification")
    for finding in ("#trust", "#prediction", "#escalation"):
        assert page.inner_text(f"{finding} dd") in output
    assert "`referee-lab run route` applies" in output
    assert "referee-lab run route --configfile study.yaml applies" in page.inner_text("#next")
    assert router["promise"] in page.inner_text("#escalation")
    assert f'{1 - coverage:.0%} of clips that "{router["router"]}"' in page.inner_text("#escalation")
    spent = sum(prices[name] * calls for name, calls in asked.items())
    assert f"{spent:,} spent, where big alone costs 2,500" in " ".join(page.inner_text("#cost").split())
    assert page.locator("#next").bounding_box()["y"] < page.viewport_size["height"]

    # The router accepts no wrong answer here, so the point lies on the top edge.
    frame, dot = page.locator("#cascade .plot > svg"), page.locator("#cascade .marked")
    assert float(dot.get_attribute("cx")[:-1]) == pytest.approx(100 * (1 - coverage), abs=0.1)
    assert float(dot.get_attribute("cy")[:-1]) < 15
    assert frame.bounding_box()["width"] > 400


def test_missing_logprobs_and_a_dead_model_are_warned_of_and_a_long_reply_keeps_its_answer(study, server):
    def script(call, seed):
        if call.is_candidate:
            return "Let me think. " * MAX_SHOWN_CHARS + "Answer: hard"
        return Refusal(500, "on fire") if call.model == "big" else by_darkness(call, seed)[0]

    server.script = script
    study.config |= {"clips": {"count": 4, "keyframes": 1}, "escalate_to": "big", "route": {"max_error": 0.1}}
    text = words(study)
    assert "answers of ref had no logprobs" in text
    assert "Every call to big (stronger model) failed" in text
    assert "Not certified" in text
    assert "certifies the footage in hand" in text
    assert "would do" not in text
    assert text.count("Answer: hard read as “hard”") == 4
    assert len(text) < 8 * MAX_SHOWN_CHARS


def test_a_study_of_one_class_is_not_praised(study, server):
    server.script = lambda call, seed: "Easy" if call.is_candidate else "Yes"
    study.folder.mkdir()
    labels = [{"episode": episode, "start": 0, "end": 2, "answer": "yes"} for episode in range(4)]
    write_rows(study.folder / "labels.csv", labels)
    study.config["labels"] = "labels.csv"
    text = words(study)
    assert 'Every clip is labelled "yes"' in text
    assert "run label" in text
    assert "noise ceiling" not in text.lower()
    passed = {check["name"] for check in study.json("validation.json")["checks"] if check["status"] == "pass"}
    assert passed.isdisjoint({"no_shortcut", "gold_is_not_the_label", "enough_clips", "referee_beats_chance"})


def test_failed_calls_leave_one_accuracy_and_no_rank(study, server):
    def script(call, seed):
        if call.model != "ref" and random.Random(call.clip + call.model).random() < 0.3:
            return Refusal(400, "no thanks")
        return "Who knows" if call.model == "big" else by_darkness(call, seed)

    server.script = script
    study.config |= {
        "clips": {"count": 12, "keyframes": 1},
        "escalate_to": "big",
        "route": {"max_error": 0.1},
    }
    text = words(study)
    answered = [run["correct"] for run in study.runs("escalation_router", "cand") if run["error"] is None]
    accuracy = f"{sum(answered) / len(answered):.1%}"
    assert any(answered)
    assert f"{12 - len(answered)} of the 12 calls to cand (candidate) failed" in text
    assert re.search(r" cand ([\d.]+%) [\d.]+% to", text)[1] == accuracy
    as_a_router = next(row for row in study.table("routers.csv") if row["router"] == "candidate:cand")
    assert f"{float(as_a_router['accuracy']):.1%}" == accuracy
    assert f"cand scored {len(answered)} of 12 clips, so it is not ranked" in text
    assert "big alone 0.0%" in text
    assert "no logprobs" not in text


@pytest.mark.parametrize("chance", [0.0, 1e-30, 0.0009, 0.001, 0.004, 0.049, 0.5, 1.0])
def test_a_p_value_never_reads_as_zero(chance):
    sign, figure = re.fullmatch(r"p ([<=]) ([\d.]+)", p_value(chance)).groups()
    assert float(figure) > 0
    assert chance < float(figure) if sign == "<" else chance == float(figure)
