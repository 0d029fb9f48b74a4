"""A server that someone else runs, across reruns."""

import json


def serve(server, weights):
    server.listings = {"/v1/models": {"data": [{"id": "ref", "root": f"/runs/{weights}"}]}}


def test_a_plain_rerun_asks_other_weights_anew_and_needs_no_server_for_the_same(study, server):
    serve(server, "first")
    study.build("referee")
    asked = len(server.take())
    serve(server, "second")
    study.build("referee")
    assert len(server.take()) == asked > 0
    assert study.json("asked/hands_visible/ref.json")["identity"]["served"].startswith("second#")

    server.shutdown()
    server.server_close()
    study.build("referee")
    assert "referee" not in study.ran


def test_a_doubt_about_ollamas_frames_stands_in_the_results_and_is_told_again(study, server):
    response = {"choices": [{"message": {"content": "No"}}], "usage": {"prompt_tokens": 3500}}
    server.script = lambda call, seed: json.dumps(response | {"system_fingerprint": "fp_ollama"}).encode()
    study.config["clips"] |= {"keyframes": 1}
    study.build("referee")
    assert "may have been dropped" in study.build("referee", "--forcerun", "referee")
    assert "may have been dropped" in study.json("asked/hands_visible/ref.json")["doubts"][0]
