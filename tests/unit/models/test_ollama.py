"""A scripted Ollama that cuts prompts as its runner does: whole frames go, from the front."""

import json

import pytest

from referee_lab.models.backends.openai.ollama import doubt_about
from referee_lab.models.client import Ask
from tests.support.asking import ONCE, PROMPT, client_for, endpoint, jpeg

TEXT, FRAME = 40, 1100


def ask_ollama(server, cache, frames, context, tells_context=True, frame=FRAME):
    def script(call, seed):
        kept = min(len(call.frames), (context - TEXT) // frame)
        response = {"choices": [{"message": {"content": "No"}}], "system_fingerprint": "fp_ollama"}
        return json.dumps(response | {"usage": {"prompt_tokens": TEXT + frame * kept}}).encode()

    server.script, replies = script, []
    if tells_context:
        server.listings["/api/ps"] = {"models": [{"name": "m:latest", "context_length": context}]}
    with client_for(endpoint(server), cache) as client:
        client.ask_all(
            [Ask(PROMPT, [name], lambda: [jpeg(0)] * frames, ONCE) for name in "abc"], replies.extend
        )
    return replies


@pytest.mark.parametrize(("frames", "context", "tells"), [(4, 4096, True), (4, 4096, False), (8, 8192, True)])
def test_dropped_frames_are_failed_calls_that_name_the_fix(server, tmp_path, frames, context, tells):
    replies = ask_ollama(server, tmp_path, frames, context, tells)
    assert ["OLLAMA_CONTEXT_LENGTH" in reply.public_error for reply in replies] == [True] * 3
    assert len(server.calls) == 4


@pytest.mark.parametrize(("context", "tells", "calls"), [(4096, True, 4), (4096, False, 4), (8192, True, 3)])
def test_a_prompt_that_just_fits_is_answered_and_leaves_no_doubt(server, tmp_path, context, tells, calls):
    for _ in range(2):
        replies = ask_ollama(server, tmp_path, 3, context, tells)
        assert [(reply.reply, doubt_about(reply)) for reply in replies] == [("No", None)] * 3
    assert len(server.calls) == calls


def test_where_it_cannot_be_told_the_doubt_stays_with_the_cached_reply(server, tmp_path, caplog):
    for _ in range(2):
        replies = ask_ollama(server, tmp_path, 1, 4096, tells_context=False, frame=3500)
        assert all("may have been dropped" in doubt_about(reply) for reply in replies)
    assert caplog.text.count("may have been dropped") == 2
