"""Nothing is spent on a run that cannot finish, nor past `max_cost`."""

import re

import pytest

from tests.support.model_server import Refusal, by_darkness


def test_a_changed_cost_reaches_the_report_without_a_call(own, server):
    own.config["models"]["ref"]["cost"], own.config["models"]["big"]["cost"] = 1, 17
    own.build()
    server.take()
    own.config["models"]["big"]["cost"] = 4321
    own.build()
    assert re.search("4,?321", (own.results / "report.html").read_text())
    assert not server.calls


def test_a_cache_that_takes_no_reply_is_found_before_any_call(own, server):
    (own.folder / ".cache/referee-lab/v2").mkdir(parents=True)
    (own.folder / ".cache/referee-lab/v2/replies").touch()  # Unlike a mode, this stops root too.
    assert "cannot take new replies" in own.build(fails=True)
    assert not server.calls


@pytest.mark.parametrize("model", ["ref", "big"])
def test_a_key_that_fails_in_the_middle_of_route_stops_it_and_the_next_run_goes_on(own, server, model):
    own.config["clips"]["seconds"] = 1
    own.build("routers")
    server.take()

    def script(call, seed):
        answered = sum(earlier.model == model for earlier, _ in server.samples)
        return (
            Refusal(402, "no credit left")
            if call.model == model and answered >= 3
            else by_darkness(call, seed)
        )

    server.script, own.config["models"][model]["concurrency"] = script, 1
    assert "no credit left" in own.build("route", fails=True)
    assert not (own.results / "decisions.csv").exists()
    server.script = by_darkness
    own.build("route")
    asked = [call.clip for call, _ in server.take() if call.model == model]
    assert len(asked) == len(set(asked))
    assert all(row["final_answer"] for row in own.table("decisions.csv"))


def test_a_bad_key_stops_the_study_unless_it_is_a_candidates(own, server):
    server.script = lambda call, seed: (
        by_darkness(call, seed) if call.model == "ref" else Refusal(401, "who?")
    )
    assert "big cannot run: its server answered HTTP 401: who?" in own.build(
        "baselines", "escalate", "--keep-going", fails=True
    )
    assert own.table("baselines.csv")[0]["status"] == "not run"


def test_max_cost_stops_a_run_before_it_is_passed_and_a_higher_one_goes_on(own, server):
    own.config["max_cost"] = 15
    for model in own.config["models"].values():
        model["cost"] = 2
    assert "Raise max_cost" in own.build("gold", fails=True)
    assert 0 < len(server.samples) <= 7
    own.config["max_cost"] = 36
    own.build("gold")
    assert len(server.samples) == 18
