import multiprocessing
from contextlib import suppress

import pytest

from referee_lab.errors import UserError
from referee_lab.models.cost import CostLimitError, Meter
from tests.support.asking import ONCE, ask, completion, endpoint
from tests.support.model_server import Refusal


@pytest.mark.parametrize("honours_n", [True, False])
def test_max_cost_is_never_passed_and_raising_it_pays_for_nothing_twice(server, tmp_path, honours_n):
    server.delay, server.honours_n = 0.02, honours_n
    model, file = endpoint(server, cost=0.1, concurrency=4), tmp_path / "spent.json"
    with pytest.raises(CostLimitError, match=r"has been spent.* 1\.5\. Raise max_cost"):
        ask(model, tmp_path, 15, meter=Meter(file, 1.5))
    assert 10 <= len(server.samples) == Meter(file, None).spent()["m"].calls <= 15
    ask(model, tmp_path, 15, meter=Meter(file, 3))
    assert len(server.samples) == 30
    assert Meter(file, None).spent() == {"m": (30, 3.0)}
    assert ask(model, tmp_path, 15, meter=Meter(file, 0))[1].calls == 0


@pytest.mark.parametrize(
    ("response", "billed"), [(Refusal(500), 0), (completion({"finish_reason": "content_filter"}), 2)], ids=str
)
def test_a_failed_call_counts_only_if_a_choice_came_back(server, tmp_path, response, billed):
    server.script, meter = lambda call, seed: response, Meter(tmp_path / "spent.json", None)
    ask(endpoint(server, cost=2, retries=1), tmp_path, draws=ONCE, meter=meter)
    assert meter.spent() == {"m": (billed, 2 * billed)}


def spend(file, model):
    made = 0
    with suppress(CostLimitError):
        while True:
            Meter(file, 1000).add(model, 1, 0.5)
            made += 1
    return made


def test_processes_share_one_limit(tmp_path):
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        made = pool.starmap(spend, [(tmp_path / "spent.json", model) for model in "ab"])
    assert (
        sum(made) == 2000 == sum(one.calls for one in Meter(tmp_path / "spent.json", None).spent().values())
    )


def test_a_damaged_record_is_named_and_not_taken_for_zero(tmp_path):
    (tmp_path / "spent.json").write_text('{"spent": {"m": [3')
    with pytest.raises(UserError, match=r"spent\.json.*damaged"):
        Meter(tmp_path / "spent.json", 1).add("m", 1, 1)


def test_a_cap_is_refused_for_a_model_without_a_price(server, tmp_path):
    with pytest.raises(UserError, match="has no `cost`"):
        ask(endpoint(server), tmp_path, meter=Meter(tmp_path / "spent.json", 5))
    assert not server.calls
