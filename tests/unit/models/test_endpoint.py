import json
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from referee_lab.config import OpenAIModel
from referee_lab.errors import UserError
from referee_lab.models.backends import backend_for
from referee_lab.models.backends.openai.errors import Complaint, retry_after
from referee_lab.models.backends.openai.request import RequestFields
from referee_lab.models.cache import require_writable_cache
from referee_lab.models.calls import MAX_REPLY_CHARS, Prompt, Sample
from referee_lab.models.client import Ask
from tests.support.asking import ONCE, PROMPT, ask, client_for, endpoint, jpeg, texts
from tests.support.model_server import Refusal


@pytest.mark.parametrize(("treats_n", "requests"), [("honours", 5), ("ignores", 10), ("refuses", 11)])
def test_repeats_get_the_same_distinct_seeds_however_the_server_treats_n(
    server, tmp_path, treats_n, requests
):
    server.script = lambda call, seed: str(seed)
    expected = texts(ask(endpoint(server, send_n=False), tmp_path / "singly", 5)[0])
    server.take()
    server.honours_n = treats_n == "honours"
    if treats_n == "refuses":
        server.script = lambda call, seed: Refusal(400, "'n' must be 1") if "n" in call.body else str(seed)
    assert texts(ask(endpoint(server, concurrency=1), tmp_path, 5)[0]) == expected
    assert len({seed for clip in expected for seed in clip}) == 10
    assert len(server.calls) == requests


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("logprobs", "logprobs"), ("seed", "seed"), ("max_tokens", "use max_completion_tokens")],
)
def test_an_option_that_the_server_refuses_by_name_is_dropped(server, tmp_path, option, complaint):
    server.script = lambda call, seed: Refusal(400, complaint) if option in call.body else "Yes"
    assert texts(ask(endpoint(server), tmp_path, 4)[0]) == [["Yes", "Yes"]] * 4


def test_a_server_that_allows_five_logprobs_is_asked_for_five(server, tmp_path):
    refusal, script = Refusal(400, "top_logprobs must be at most 5"), server.script
    server.script = lambda call, seed: refusal if call.body["top_logprobs"] > 5 else script(call, seed)
    replies, _ = ask(endpoint(server), tmp_path, 20)
    assert all(reply.tokens for clip in replies for reply in clip)


def test_a_request_that_is_quoted_back_costs_none_of_its_fields(server, tmp_path):
    server.script = lambda call, seed: Refusal(400, f"no good: {json.dumps(call.body)}")
    _, client = ask(endpoint(server), tmp_path, prompt=Prompt("Seeds.", "Is a seed at this temperature?"))
    assert client.unavailable is None
    assert all({"logprobs", "seed"} <= call.body.keys() for call in server.calls)


def test_openrouter_must_pick_providers_that_honour_the_fields():
    model = OpenAIModel(
        backend="openai", url="https://openrouter.ai/api/v1", extra_body={"provider": {"only": ["a"]}}
    )
    fields, once = RequestFields(model), [Sample(0.7, 0, 1)]
    assert fields.of(once)["provider"] == {"require_parameters": True, "only": ["a"]}
    none = Complaint("No endpoints found that can handle the requested parameters.", 404, "").failure()
    while "logprobs" in fields.of(once):
        assert fields.adapt(fields.of(once), none)
    assert {"seed", "temperature"} <= fields.of(once).keys()


def test_the_provider_is_recorded(server, tmp_path):
    response = {"choices": [{"message": {"content": "No"}}], "model": "org/m", "provider": "Fast Co"}
    server.script = lambda call, seed: json.dumps(response).encode()
    assert ask(endpoint(server), tmp_path)[0][0][0].served_by == "org/m Fast Co"


def test_the_shared_text_leads_and_the_record_is_whole(server, tmp_path):
    [[reply, _]], _ = ask(endpoint(server), tmp_path)
    assert [part.get("text") for part in server.calls[0].body["messages"][0]["content"]] == [
        PROMPT.before,
        None,
        PROMPT.after,
    ]
    assert (reply.prompt_tokens, reply.completion_tokens, reply.served_by) == (100, 2, "m")
    assert reply.latency > 0
    assert set(reply.tokens[0][1]) == {"Yes", "No"}


def test_concurrency_is_reached_and_never_passed(server, tmp_path):
    server.delay, server.honours_n = 0.2, False
    ask(endpoint(server, concurrency=5), tmp_path, 12)
    assert server.most_in_flight == 5


def test_retry_after_is_waited_for(server, tmp_path):
    times = []

    def script(call, seed):
        times.append(time.monotonic())
        return Refusal(429, headers=[("Retry-After", "2")]) if len(times) == 1 else "Yes"

    server.script = script
    assert texts(ask(endpoint(server, retries=1), tmp_path)[0]) == [["Yes", "Yes"]]
    assert times[1] - times[0] >= 2
    assert 50 < retry_after(formatdate(time.time() + 60, usegmt=True)) <= 60
    assert retry_after("soon") is None


@pytest.mark.parametrize(
    ("response", "error"),
    [
        (Refusal(500), "HTTP 500"),
        (Refusal(307, headers=[("Location", "/elsewhere")]), "HTTP 307"),
        (b"<html>", "not a chat completion"),
        (b'{"choices": []}', "not a chat completion"),
        ("y" * (MAX_REPLY_CHARS + 1), "over the limit"),
    ],
    ids=["500", "redirect", "html", "empty", "long"],
)
def test_a_failed_call_is_an_error_and_is_not_cached(server, tmp_path, response, error):
    server.script = lambda call, seed: response
    assert all(
        error in reply.error and reply.reply is None for reply in ask(endpoint(server), tmp_path)[0][0]
    )
    server.script = lambda call, seed: "No"
    assert texts(ask(endpoint(server), tmp_path)[0]) == [["No", "No"]]


def test_a_silent_server_times_out(server, tmp_path):
    server.delay = 3
    assert "no reply within 0.2 s" in ask(endpoint(server, timeout=0.2), tmp_path)[0][0][0].error


def test_a_wrong_key_stops_the_calls_and_is_not_echoed(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-secret")
    server.script = lambda call, seed: Refusal(401, f"bad {call.headers['Authorization']}")
    _, client = ask(endpoint(server, api_key_env="MY_KEY", concurrency=1), tmp_path, 30)
    assert "bad Bearer [key]" in client.unavailable
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("change", "new_samples"),
    [
        ({"name": "other"}, 2),
        ({"revision": "2"}, 2),
        ({"max_tokens": 9}, 2),
        ({"extra_body": {"top_p": 0.5}}, 2),
        ({"between_frames": "Next:"}, 2),
        ({"send_temperature": False}, 2),
        ({"concurrency": 3, "max_wait": 1, "timeout": 9, "cost": 1, "url": "http://127.0.0.1:1/v1"}, 0),
    ],
)
def test_only_settings_that_can_change_an_answer_miss_the_cache(server, tmp_path, change, new_samples):
    ask(endpoint(server), tmp_path)
    server.take()
    replies, _ = ask(endpoint(server).model_copy(update=change), tmp_path)
    assert len(server.take()) == new_samples
    assert replies[0][0].error is None


def test_a_damaged_entry_is_a_miss(server, tmp_path):
    first = texts(ask(endpoint(server), tmp_path, 3)[0])
    server.take()
    [segment] = (tmp_path / "v2/replies").glob("*/*")
    segment.write_bytes(segment.read_bytes().replace(b'"reply"', b'"repla"', 2)[:-9])
    assert texts(ask(endpoint(server), tmp_path, 3)[0]) == first
    assert len(server.take()) == 3


def test_clients_that_share_a_cache_at_once_leave_it_whole(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: texts(ask(endpoint(server), tmp_path, 40)[0]), range(4)))
    server.take()
    assert outcomes == [texts(ask(endpoint(server), tmp_path, 40)[0])] * 4
    assert not server.take()


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(500, "Only one completion choice is allowed"),
        Refusal(400, "n_cmpl cannot be greater than the number of slots, please increase -np"),
        Refusal(422, "one at a time, please"),
    ],
    ids=lambda refusal: refusal.text,
)
def test_a_refusal_of_n_in_any_words_costs_one_request(server, tmp_path, refusal):
    server.script = lambda call, seed: refusal if "n" in call.body else "Yes"
    assert texts(ask(endpoint(server, concurrency=1), tmp_path, 3)[0]) == [["Yes", "Yes"]] * 3
    assert len(server.calls) == 7


def test_logprobs_refused_with_403_are_no_bad_key(server, tmp_path):
    refusal = Refusal(403, "You are not allowed to request logprobs from this model")
    server.script = lambda call, seed: refusal if "logprobs" in call.body else "Yes"
    assert texts(ask(endpoint(server), tmp_path, 4)[0]) == [["Yes", "Yes"]] * 4


def test_a_refused_temperature_is_dropped_only_when_asked(server, tmp_path):
    refusal = Refusal(400, "Unsupported value: 'temperature' does not support 0.7 with this model.")
    server.script = lambda call, seed: refusal if "temperature" in call.body else "Yes"
    _, client = ask(endpoint(server, concurrency=1), tmp_path, 4)
    assert "send_temperature: false" in client.unavailable
    assert "study then loses" in client.unavailable
    assert len(server.calls) == 1
    assert texts(ask(endpoint(server, send_temperature=False), tmp_path)[0]) == [["Yes", "Yes"]]


def test_the_query_of_an_address_stays_behind_the_path(server, tmp_path):
    for url in (
        f"{server.url}/?api-version=2024-10-21",
        f"{server.url}/chat/completions?api-version=2024-10-21",
    ):
        ask(endpoint(server, url=url), tmp_path / str(len(url)))
    assert [call.path for call in server.calls] == ["/v1/chat/completions?api-version=2024-10-21"] * 2


def test_a_text_goes_between_the_frames_and_nowhere_else(server, tmp_path):
    with client_for(endpoint(server, between_frames="Then:"), tmp_path) as client:
        client.ask_all([Ask(PROMPT, "abc", lambda: [jpeg(0)] * 3, ONCE)], print)
    parts = [part.get("text") for part in server.calls[0].body["messages"][0]["content"]]
    assert parts == [PROMPT.before, None, "Then:", None, "Then:", None, PROMPT.after]


def test_the_identity_is_the_one_that_released_caches_were_keyed_by(server, tmp_path):
    assert backend_for("m", endpoint(server), tmp_path).identity() == {
        "backend": "openai", "name": "m", "revision": None,
        "max_tokens": 256, "extra_body": {}, "logprobs": True,
    }  # fmt: skip


def test_a_cache_that_cannot_take_replies_is_refused_before_any_call(server, tmp_path):
    (tmp_path / "v2").mkdir()
    (tmp_path / "v2/replies").touch()  # Unlike permissions, this stops root too.
    for attempt in (lambda: require_writable_cache(tmp_path), lambda: ask(endpoint(server), tmp_path)):
        with pytest.raises(UserError, match="cannot take new replies"):
            attempt()
    assert not server.calls
