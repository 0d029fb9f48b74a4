"""Replies belong to the weights that gave them, wherever those are served, and even if they are gone."""

import shutil

import pytest
from pydantic import TypeAdapter

from referee_lab.config import Model, TransformersModel, VllmModel
from referee_lab.models.backends import backend_for
from referee_lab.models.cache import ReplyCache, request_key, sample
from referee_lab.models.calls import Reply
from referee_lab.models.identity import model_entry, remember_identity, same_model
from referee_lab.storage.files import digest
from tests.support.asking import ONCE, PROMPT, ask, asks, endpoint, texts
from tests.support.model_server import ModelServer


def vllm(weights, started=0):
    return {"/v1/models": {"data": [{"id": "m", "root": f"/runs/{weights}/final", "created": started}]}}


def llama_cpp(weights, started=0):
    meta = {"n_params": 7, "size": ord(weights), "n_ctx": 4096 + started}
    return {"/v1/models": {"data": [{"id": "model.gguf", "meta": meta, "created": started}]}}


def ollama(weights, started=0):
    tags = [
        {"name": "other:latest", "digest": "0"},
        {"name": "m:latest", "digest": weights, "modified_at": started},
    ]
    return {"/v1/models": {"data": [{"id": "m:latest"}]}, "/api/tags": {"models": tags}}


def calls(server, cache, listings):
    server.listings = listings
    return ask(endpoint(server), cache, draws=ONCE)[1].calls


def store_reply(cache, identity):
    request = request_key(PROMPT, asks(1)[0].frame_hashes)
    ReplyCache(cache, identity).keep(request, sample(request, *ONCE[0]), Reply("Stored"))


@pytest.mark.parametrize("serving", [vllm, llama_cpp, ollama])
def test_other_weights_under_one_name_are_asked_anew_and_a_restart_costs_nothing(server, tmp_path, serving):
    runs = [serving("a"), serving("a", started=1), serving("b"), serving("a")]
    assert [calls(server, tmp_path, listings) for listings in runs] == [1, 0, 1, 0]


def test_a_server_that_moved_costs_nothing_and_with_it_off_the_last_weights_stand(server, tmp_path):
    calls(server, tmp_path, vllm("a"))
    server.script = lambda call, seed: "From b"
    calls(server, tmp_path, vllm("b"))
    with ModelServer() as moved:
        assert calls(moved, tmp_path, vllm("b")) == 0
        backend = backend_for("m", endpoint(moved), tmp_path)
        planned = backend.served_weights()
    assert texts(ask(endpoint(moved), tmp_path, draws=ONCE)[0]) == [["From b"]]
    assert backend.served_weights() == planned


def test_a_cache_from_before_belongs_to_the_first_weights_that_are_seen(server, tmp_path):
    backend = backend_for("m", endpoint(server), tmp_path)
    store_reply(tmp_path, backend.settings())
    assert [calls(server, tmp_path, vllm(weights)) for weights in "aba"] == [0, 1, 0]
    assert backend.key() == digest(backend.settings())


def test_a_server_that_says_nothing_of_its_weights_is_not_taken_for_one_that_does(server, tmp_path):
    silent = {"/v1/models": {"data": [{"id": "m"}]}}
    assert [calls(server, tmp_path, listings) for listings in (silent, vllm("a"), silent)] == [1, 1, 0]


def test_planning_sees_a_change_of_weights_and_writes_nothing(server, tmp_path):
    backend, seen = backend_for("m", endpoint(server), tmp_path), set()
    for weights in "ab":
        server.listings = vllm(weights)
        seen.add(backend.served_weights())
    assert len(seen) == 2
    assert not list(tmp_path.iterdir())


def test_an_identity_from_before_matches_any_weights_and_a_later_one_only_its_own():
    before = {"backend": "openai", "name": "m"}
    assert same_model(before, before | {"served": "a"})
    assert not same_model(before | {"served": "b"}, before | {"served": "a"})
    assert not same_model(before | {"name": "n"}, before | {"served": "a"})


def test_replies_that_were_cached_under_a_whole_path_keep_their_key(server, tmp_path):
    backend = backend_for("m", endpoint(server, name="/home/ada/final"), tmp_path)
    released = backend.settings() | {"name": "/home/ada/final"}
    store_reply(tmp_path, released)
    assert texts(ask(backend.model, tmp_path, draws=ONCE)[0]) == [["Stored"]]
    assert backend.key() == digest(released)
    assert ask(endpoint(server, name="/home/bo/final"), tmp_path, draws=ONCE)[1].calls == 1


@pytest.mark.parametrize("kind", ["openai", "transformers", "vllm"])
def test_a_seeded_model_needs_no_address_key_weights_or_gpu(server, tmp_path, monkeypatch, kind):
    (weights := tmp_path / "tuned").mkdir()
    (weights / "config.json").write_text("{}")
    (template := weights / "chat.jinja").write_text("{{ messages }}")
    server.listings = vllm("a")
    monkeypatch.setenv("MY_KEY", "a-long-secret")
    model = {
        "openai": endpoint(server, api_key_env="MY_KEY"),
        "transformers": TransformersModel(backend="transformers", weights=str(weights), dtype="auto"),
        "vllm": VllmModel(
            backend="vllm", weights="org/m", revision="0" * 40, extra_args=["--chat-template", str(template)]
        ),
    }[kind]
    identity = backend_for("m", model, tmp_path / "theirs").identity()
    shutil.rmtree(weights)
    monkeypatch.delenv("MY_KEY")

    store_reply(tmp_path / "ours", identity)
    remember_identity(tmp_path / "ours", identity)
    entry = TypeAdapter(Model).validate_python(model_entry(identity))
    replies, client = ask(entry, tmp_path / "ours", draws=ONCE)
    assert texts(replies) == [["Stored"]]
    assert client.identity == identity


def test_a_miss_without_an_address_says_what_to_add(server, tmp_path):
    assert "has no `url`" in ask(endpoint(server, url=None), tmp_path)[1].unavailable
