import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from referee_lab.config import OpenAIModel
from referee_lab.models.calls import MAX_REPLY_CHARS
from referee_lab.models.endpoint import retry_after
from tests.support.asking import PROMPT, ask
from tests.support.model_server import Refusal


def model(server, **settings):
    return OpenAIModel(backend="openai", url=server.url, **{"retries": 0} | settings)


def texts(replies):
    return [[reply.reply for reply in clip] for clip in replies]


@pytest.mark.parametrize(("treats_n", "requests"), [("honours", 5), ("ignores", 10), ("refuses", 11)])
def test_repeats_get_the_same_distinct_seeds_however_the_server_treats_n(
    server, tmp_path, treats_n, requests
):
    server.script = lambda call, seed: str(seed)
    expected = texts(ask(model(server, send_n=False), tmp_path / "singly", 5)[0])
    server.take()
    server.honours_n = treats_n == "honours"
    if treats_n == "refuses":
        server.script = lambda call, seed: Refusal(400, "'n' must be 1") if "n" in call.body else str(seed)
    assert texts(ask(model(server, concurrency=1), tmp_path, 5)[0]) == expected
    assert len({seed for clip in expected for seed in clip}) == 10
    assert len(server.calls) == requests


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("logprobs", "logprobs"), ("seed", "seed"), ("max_tokens", "use max_completion_tokens")],
)
def test_an_option_that_the_server_refuses_by_name_is_dropped(server, tmp_path, option, complaint):
    server.script = lambda call, seed: Refusal(400, complaint) if option in call.body else "Yes"
    assert texts(ask(model(server), tmp_path, 4)[0]) == [["Yes", "Yes"]] * 4


def test_the_shared_text_leads_and_the_record_is_whole(server, tmp_path):
    [[reply, _]], _ = ask(model(server), tmp_path)
    assert [part.get("text") for part in server.calls[0].body["messages"][0]["content"]] == [
        PROMPT.before,
        None,
        PROMPT.after,
    ]
    assert (reply.prompt_tokens, reply.completion_tokens, reply.served_by) == (100, 2, "m")
    assert reply.latency > 0 and set(reply.tokens[0][1]) == {"Yes", "No"}


def test_concurrency_is_reached_and_never_passed(server, tmp_path):
    server.delay, server.honours_n = 0.2, False
    ask(model(server, concurrency=5), tmp_path, 12)
    assert server.most_in_flight == 5


def test_retry_after_is_waited_for(server, tmp_path):
    times = []

    def script(call, seed):
        times.append(time.monotonic())
        return Refusal(429, headers=[("Retry-After", "2")]) if len(times) == 1 else "Yes"

    server.script = script
    assert texts(ask(model(server, retries=1), tmp_path)[0]) == [["Yes", "Yes"]]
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
    assert all(error in reply.error and reply.reply is None for reply in ask(model(server), tmp_path)[0][0])
    server.script = lambda call, seed: "No"
    assert texts(ask(model(server), tmp_path)[0]) == [["No", "No"]]


def test_a_silent_server_times_out(server, tmp_path):
    server.delay = 3
    assert "no reply within 0.2 s" in ask(model(server, timeout=0.2), tmp_path)[0][0][0].error


def test_a_wrong_key_stops_the_calls_and_is_not_echoed(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-secret")
    server.script = lambda call, seed: Refusal(401, f"bad {call.headers['Authorization']}")
    _, client = ask(model(server, api_key_env="MY_KEY", concurrency=1), tmp_path, 30)
    assert "bad Bearer [key]" in client.unavailable
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("change", "new_samples"),
    [
        ({"name": "other"}, 2),
        ({"revision": "2"}, 2),
        ({"max_tokens": 9}, 2),
        ({"extra_body": {"top_p": 0.5}}, 2),
        ({"concurrency": 3, "timeout": 9, "cost": 1, "url": "http://127.0.0.1:1/v1"}, 0),
    ],
)
def test_only_settings_that_can_change_an_answer_miss_the_cache(server, tmp_path, change, new_samples):
    ask(model(server), tmp_path)
    server.take()
    replies, _ = ask(model(server).model_copy(update=change), tmp_path)
    assert len(server.take()) == new_samples and replies[0][0].error is None


def test_a_damaged_entry_is_a_miss(server, tmp_path):
    first = texts(ask(model(server), tmp_path, 3)[0])
    server.take()
    entries = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    entries[0].write_bytes(b"")
    entries[1].write_bytes(entries[1].read_bytes()[:-9] + b"garbled}}")
    entries[2].write_bytes(entries[3].read_bytes())
    assert texts(ask(model(server), tmp_path, 3)[0]) == first
    assert len(server.take()) == 3


def test_clients_that_share_a_cache_at_once_leave_it_whole(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: texts(ask(model(server), tmp_path, 40)[0]), range(4)))
    server.take()
    assert outcomes == [texts(ask(model(server), tmp_path, 40)[0])] * 4
    assert not server.take()
