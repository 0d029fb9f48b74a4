"""What is written for others holds no address, account or folder. The console still gets them."""

import json
import logging

import pytest

from referee_lab.config import VllmModel
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import backend_for
from referee_lab.models.client import Client
from referee_lab.models.public import public_setting
from referee_lab.questions.ask import QueryGroup, ask_batch, gather_runs
from referee_lab.questions.queries import Query
from referee_lab.storage.paths import Results
from tests.support.asking import PROMPT, endpoint
from tests.support.audits import Day
from tests.support.model_server import ModelServer, Refusal

MARKER = "marker7f3a"


def written_and_told(folder, model, caplog):
    """The text of runs/ and asked/, and all that the console and the log were given."""
    caplog.set_level(logging.INFO)
    clips = ClipFolder(folder / "clips")
    clips.write(Day(folder, episodes=1, length=25).cuts["clip"])
    query = Query("task", backend_for("m", model, folder / "cache"), PROMPT, ("yes", "no"))
    part = folder / "part"
    ask_batch(lambda: Client(query.backend, 1, folder / "log"), [QueryGroup([query], clips)], 0, 1, part)
    counts = gather_runs(query, [part], Results(folder / "results"))
    written = "".join(file.read_text() for file in (folder / "results").rglob("*.json*"))
    return written, f"{counts.failed} {counts.unavailable} {caplog.text}"


@pytest.mark.parametrize(
    ("response", "kept"),
    [
        (Refusal(400, f"account {MARKER} may not"), "HTTP 400 (rejected)"),
        (Refusal(401, f"account {MARKER} may not"), "HTTP 401 (fatal)"),
        (Refusal(429, f"account {MARKER}", [("Retry-After", 86_400)]), "86,400 s"),
        (Refusal(400, f"{MARKER} may not set the temperature"), "refuses the temperature"),
        (f"<html>{MARKER}".encode(), "not a chat completion"),
        (json.dumps({"error": MARKER}).encode(), "an error inside the response"),
        (json.dumps({"choices": [{"message": {"refusal": MARKER}}]}).encode(), "refused"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_servers_words_reach_the_console_and_not_the_results(server, tmp_path, caplog, response, kept):
    server.script = lambda call, seed: response
    written, told = written_and_told(tmp_path, endpoint(server), caplog)
    assert MARKER in told
    assert MARKER not in written
    assert kept in written


def test_nor_does_the_address_of_a_server_that_is_off(tmp_path, caplog):
    with ModelServer() as server:
        model = endpoint(server, url=f"{server.address}/{MARKER}/v1")
    written, told = written_and_told(tmp_path, model, caplog)
    assert MARKER in told
    assert MARKER not in written
    assert "127.0.0.1" not in written


def test_a_model_that_is_named_by_its_folder_is_written_by_its_base_name(server, tmp_path, caplog):
    name = f"/home/{MARKER}/my models/tuned"
    server.listings = {"/v1/models": {"data": [{"id": name, "root": name}]}}
    server.script = lambda call, seed: "Yes"
    written, _ = written_and_told(tmp_path, endpoint(server, name=name), caplog)
    assert MARKER not in written
    assert '"served_by": "tuned"' in written


def test_so_are_the_folders_among_vllms_arguments_and_in_its_errors(tmp_path, caplog):
    home = f"/home/{MARKER}"
    arguments = [
        "--download-dir",
        f"{home}/hf",
        f"--tokenizer={home}/tok",
        json.dumps({"model": f"{home}/draft"}),
    ]
    model = VllmModel(
        backend="vllm", weights=f"{home}/tuned", extra_args=arguments, command=[f"{home}/vllm"], device="cpu"
    )
    written, told = written_and_told(tmp_path, model, caplog)
    assert MARKER in told
    assert MARKER not in written


@pytest.mark.parametrize(
    "setting", ["org/model", "/no_think", "</s>", "a/b/c", "https://example.org/a/b", "1/2"]
)
def test_what_only_looks_like_a_path_stays_as_it_is(setting):
    assert public_setting({"stop": [setting]}) == {"stop": [setting]}
