import pytest
from pydantic import ValidationError

from referee_lab.config import OpenAIModel
from tests.support.asking import ask, endpoint
from tests.support.model_server import Refusal

KEY = "plain/words-only"
URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    "settings",
    [
        {"extra_body": {"api_key": "hunter2"}},
        {"extra_body": {"provider": {"fallbacks": [{"apiKey": "hunter2"}]}}},
        {"extra_body": {"credentials": {"of": ["hunter2"]}}},
        {"extra_body": {"metadata": {"token": "hunter2hunter2"}}},
        {"extra_body": {"headers": {"Ocp-Apim-Subscription-Key": "hunter2hunter2"}}},
        {"extra_body": {"headers": [{"name": "Authorization", "value": "hunter2"}]}},
        {"extra_body": {"headers": ["X-Api-Key: hunter2"]}},
        {"extra_body": {"extra_headers": {"X-Team": "hunter2" * 4}}},
        {"extra_body": {"user": "sk-hunter2hunter2"}},
        {"extra_body": {"note": "Bearer hunter2"}},
        {"extra_body": {"callback": "https://me:hunter2@example.org"}},
        {"extra_body": {"tags": [{"any": f"see {KEY}"}]}},
        {"url": f"{URL}?api-version=1&key=hunter2hunter2"},
        {"url": f"{URL}?code=hunter2hunter2"},
        {"url": f"{URL}?x=plain%2Fwords-only"},
        {"url": "http://:hunter2@127.0.0.1/v1"},
    ],
    ids=str,
)
def test_a_key_anywhere_in_the_settings_is_refused_without_being_repeated(settings, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with pytest.raises(ValidationError) as refusal:
        OpenAIModel(**{"backend": "openai", "url": URL, "api_key_env": "MY_KEY"} | settings)
    [message] = (error["msg"] for error in refusal.value.errors())
    assert "stored with the results" in message
    assert "hunter2" not in message
    assert KEY not in message


def test_settings_that_only_sound_like_keys_are_kept():
    body = {
        "max_completion_tokens": 100_000_000,
        "stop_token_ids": [151_643],
        "prompt_cache_key": "gripper-study-2",
        "chat_template_kwargs": {"enable_thinking": False, "eos_token": "<|im_end|>"},
        "provider": {"order": ["deepinfra/turbo"]},
        "headers": {"HTTP-Referer": "https://example.org/study"},
    }
    url = f"{URL}?api-version=2025-01-01-preview"
    assert OpenAIModel(backend="openai", url=url, extra_body=body).extra_body == body


@pytest.mark.parametrize("response", [f"Yes, {KEY}", Refusal(500, KEY.replace("/", "\\/"))], ids=str)
def test_a_key_that_the_server_repeats_is_stored_nowhere(server, tmp_path, monkeypatch, response):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script = lambda call, seed: response
    replies, _ = ask(endpoint(server, api_key_env="MY_KEY"), tmp_path)
    stored = repr(replies) + "".join(
        file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file()
    )
    assert "[key]" in stored
    assert "words-only" not in stored
