import asyncio
import json
import math
import time
from types import SimpleNamespace

import pytest

from referee_lab.models.backends import backend_for
from referee_lab.models.backends.openai import pacing
from referee_lab.models.backends.openai.errors import Complaint, FailureKind
from referee_lab.models.calls import Prompt, Reply
from referee_lab.questions.reading import read_reply
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest, sha256
from tests.support.asking import ONCE, ask, asks, completion, endpoint, jpeg, texts
from tests.support.model_server import Refusal
from tests.support.studies import jsonl, shared_data


@pytest.fixture
def clock(monkeypatch):
    """Waits take no time, and add up in `clock.now`."""
    clock, sleep = SimpleNamespace(now=0.0), asyncio.sleep

    async def skip(seconds):
        clock.now += seconds
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", skip)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def said(content, finish_reason="stop", **more):
    return {"message": {"content": content, **more}, "finish_reason": finish_reason}


def coded(status, code, message):
    return Refusal(status, json.dumps({"error": {"code": code, "message": message}}))


def test_the_shared_faulty_replies_are_read_rightly(server, tmp_path):
    for number, case in enumerate(jsonl(shared_data("../faults/replies.jsonl"))):
        server.script = lambda call, seed, case=case: completion(case["choice"])
        [[reply]], _ = ask(endpoint(server), tmp_path / str(number), draws=ONCE)
        reading = read_reply(reply, ["yes", "no"])
        chance = round((reading.probabilities or {}).get(reading.answer, 0), 3)
        found = {"failed": reply.error is not None, "answer": reading.answer, "probability": chance}
        assert found == {"failed": False, "answer": None, "probability": 0} | case["right"], case["case"]


@pytest.mark.parametrize(
    ("response", "words", "refused"),
    [
        (b'{"error": {"message": "upstream died", "code": 502}}', "upstream died", False),
        (b'[{"error": "upstream died"}]', "upstream died", False),
        (b'{"object": "error", "message": "upstream died"}', "upstream died", False),
        (json.dumps({"choices": [said("Yes")], "error": "upstream died"}).encode(), "upstream died", False),
        (completion(said("Yes") | {"error": {"code": 400, "message": "upstream died"}}), "died", False),
        (completion(said("Yes", "abort")), "abort", False),
        (completion(said("Yes", "content_filter")), "content_filter", True),
        (completion(said("") | {"native_finish_reason": "SAFETY"}), "SAFETY", True),
        (completion({"finish_reason": "PROHIBITED_CONTENT"}), "PROHIBITED", True),
        (completion(said(None, refusal="No, I won't.")), "I won't", True),
        (Refusal(400, '{"error": {"code": "content_filter"}}'), "content_filter", True),
        (Refusal(403, "Your input was flagged by moderation"), "flagged", True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_anywhere_is_retried_and_never_cached(server, tmp_path, clock, response, words, refused):
    server.script = lambda call, seed: response
    [[reply]], client = ask(endpoint(server, retries=2), tmp_path, draws=ONCE)
    assert words in reply.error
    assert (reply.reply, reply.refused) == (None, refused)
    assert len(server.calls) == 3
    assert client.cache.is_empty()
    assert not client.unavailable


def test_only_the_choice_that_failed_is_asked_again(server, tmp_path, clock):
    both = completion(said("", "error"), said("No"))
    server.script = lambda call, seed: both if "n" in call.body else "Yes"
    assert texts(ask(endpoint(server, retries=1), tmp_path)[0]) == [["Yes", "No"]]
    assert server.calls[0].body["seed"] == server.calls[1].body["seed"]


@pytest.mark.parametrize(
    ("text", "finish_reason", "calls"),
    [
        ("", "error", 1),
        ("Ye", "content_filter", 1),
        ("", "length", 1),
        ("", "stop", 0),
        ("No, a", "length", 0),
        ("<think>Yes, if", "length", 0),
    ],
)
def test_of_an_old_cache_only_the_failures_are_asked_again(server, tmp_path, text, finish_reason, calls):
    model, [only] = backend_for("m", endpoint(server), tmp_path).key(), asks(1)
    key = sha256(f"{model} {digest(only.prompt, only.frame_hashes)} 0.0 0".encode())
    Store(tmp_path, f"replies/{model[:32]}").put_json(key, Reply(text, finish_reason=finish_reason).stored())
    assert [ask(endpoint(server), tmp_path, draws=ONCE)[1].calls for _ in range(2)] == [calls, 0]


@pytest.mark.parametrize(
    "response",
    [
        Refusal(401, "so it goes"),
        Refusal(402, "so it goes"),
        Refusal(429, "insufficient_quota, so it goes", [("Retry-After", 1)]),
        Refusal(429, "You exceeded your current quota, so it goes"),
        Refusal(429, "so it goes", [("Retry-After", 86_400)]),
        Refusal(400, "Your credit balance is too low, so it goes"),
        Refusal(400, "API key not valid, so it goes"),
        b'{"error": {"code": 402, "message": "so it goes"}}',
    ],
    ids=str,
)
def test_a_fault_that_cannot_pass_stops_at_once_and_the_next_run_goes_on(server, tmp_path, response):
    server.script = lambda call, seed: response if len(server.calls) == 4 else "Yes"
    model = endpoint(server, concurrency=1, retries=3)
    _, client = ask(model, tmp_path, 10, ONCE)
    assert "so it goes" in client.unavailable
    assert len(server.calls) == 4
    assert ask(model, tmp_path, 10, ONCE)[1].calls == 7


@pytest.mark.parametrize(
    ("response", "fix"),
    [
        (completion(said("", "length")), "Raise `max_tokens`"),
        (Refusal(500, "the input length exceeds the context length"), "OLLAMA_CONTEXT_LENGTH=8192"),
        (Refusal(400, "qwen/nope is not a valid model ID"), "qwen/nope is not a valid model ID"),
        (
            coded(429, "rate_limit_exceeded", "Request too large for m on tokens per min (TPM)"),
            "too large for m",
        ),
    ],
    ids=["reasoning", "context", "model", "size"],
)
def test_a_setting_that_fails_every_call_is_named_after_twenty(server, tmp_path, response, fix):
    server.script = lambda call, seed: response
    assert fix in ask(endpoint(server, concurrency=1), tmp_path, 30, ONCE)[1].unavailable
    assert len(server.calls) == 20


def test_failures_with_successes_between_stop_nothing_nor_do_they_on_the_next_run(server, tmp_path):
    bad = {jpeg(number) for number in range(1, 60, 2)}
    server.script = lambda call, seed: Refusal(400, "a bad image") if call.frames[0] in bad else "Yes"
    for _ in range(2):
        assert ask(endpoint(server, concurrency=1), tmp_path, 60, ONCE)[1].unavailable is None


def test_a_rejection_that_is_not_about_n_is_soon_not_tried_singly(server, tmp_path):
    server.script = lambda call, seed: Refusal(400, "not a valid model ID")
    ask(endpoint(server, concurrency=1), tmp_path, 100)
    assert len(server.calls) == 22


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [said("<think>The answer is yes", "length")]},
        {"choices": [said("[THINK]Yes, if", "length")]},
        {"choices": [said(None, "length", reasoning="Yes, if")]},
        {"choices": [said([{"type": "thinking", "text": "Yes"}], "MAX_TOKENS")]},
        {
            "choices": [said("The", "length")],
            "usage": {"completion_tokens_details": {"reasoning_tokens": 255}},
        },
    ],
    ids=str,
)
def test_a_reply_cut_short_by_its_reasoning_names_max_tokens_and_is_not_retried(server, tmp_path, response):
    server.script = lambda call, seed: json.dumps(response).encode()
    [[reply]], client = ask(endpoint(server, retries=2), tmp_path, draws=ONCE)
    assert "Raise `max_tokens`" in reply.error
    assert len(server.calls) == 1
    assert client.cache.is_empty()


def test_a_reply_that_is_cut_short_after_its_thought_is_kept(server, tmp_path):
    server.script = lambda call, seed: completion(said("<think>Hm.</think>Yes, as the", "length"))
    assert ask(endpoint(server), tmp_path, draws=ONCE)[0][0][0].error is None


@pytest.mark.parametrize(
    "question",
    ["Is a credit card visible?", "Is the rate limit sign flagged?", 'Does it say "invalid API key"?'],
)
@pytest.mark.parametrize("quoted", [str, json.dumps, lambda text: text[:20]], ids=["as is", "escaped", "cut"])
def test_an_error_that_quotes_the_question_is_one_failed_call(server, tmp_path, question, quoted):
    server.script = lambda call, seed: Refusal(400, f"cannot process: {quoted(question)}")
    [[reply]], client = ask(endpoint(server, retries=2), tmp_path, draws=ONCE, prompt=Prompt("", question))
    assert reply.public_error == "HTTP 400 (rejected)"
    assert client.unavailable is None


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (coded(429, "rate_limit_exceeded", "Add a payment method on the billing page"), FailureKind.LIMITED),
        (coded(429, "insufficient_quota", "Try again in a minute"), FailureKind.FATAL),
        (coded(400, "context_length_exceeded", "It is flagged as too much"), FailureKind.REJECTED),
        (coded(400, "model_not_found", "No."), FailureKind.FATAL),
        (Refusal(401, "flagged for a rate limit"), FailureKind.FATAL),
        (Refusal(503, "billing is down"), FailureKind.TRANSIENT),
    ],
    ids=str,
)
def test_a_code_or_a_plain_status_counts_before_the_words(response, kind):
    assert Complaint(response.text, response.status, sent="").failure().kind is kind


@pytest.mark.parametrize("words", ["slow down", "You exceeded your current quota. Please retry in 20.04s."])
def test_a_limit_per_minute_is_waited_out_aloud(server, tmp_path, clock, caplog, words):
    server.script = lambda call, seed: Refusal(429, words) if clock.now < 70 else "Yes"
    assert texts(ask(endpoint(server), tmp_path)[0]) == [["Yes", "Yes"]]
    assert "Waiting 30 s" in caplog.text
    assert len(server.calls) < 12


@pytest.mark.parametrize("headers", [(), [("Retry-After", 0)], [("Retry-After", 20)]])
def test_a_limit_that_never_lifts_stops_the_calls_after_max_wait(server, tmp_path, clock, headers):
    server.script = lambda call, seed: Refusal(429, "slow down", headers)
    _, client = ask(endpoint(server, max_wait=100), tmp_path, 40)
    assert "for 100 s (HTTP 429: slow down)" in client.unavailable
    assert 100 <= clock.now <= 120


def test_calls_slow_down_to_what_the_server_takes(server, tmp_path, clock):
    def script(call, seed):
        if server.in_flight > 4:
            return Refusal(429)
        time.sleep(0.01)
        return "Yes"

    server.script = script
    assert texts(ask(endpoint(server, concurrency=32), tmp_path, 100, ONCE)[0]) == [["Yes"]] * 100
    assert len(server.calls) < 200


def test_tokens_that_are_spelt_alike_add_up_and_the_written_one_counts_once(server, tmp_path):
    top = [
        {"token": t, "logprob": math.log(p)}
        for t, p in [("No", 0.5), ("Yes", 0.3), ("Yes", 0.1), ("No", 0.1)]
    ]
    logprobs = {"content": [top[0] | {"top_logprobs": top}]}
    server.script = lambda call, seed: completion(said("No") | {"logprobs": logprobs})
    [[reply]], _ = ask(endpoint(server), tmp_path, draws=ONCE)
    assert read_reply(reply, ["yes", "no"]).probabilities == pytest.approx({"yes": 0.4, "no": 0.6}, abs=1e-5)
