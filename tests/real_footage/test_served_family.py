"""The main job on real input: a family from DROID, with real referees that a real vLLM serves.

It takes about a quarter of an hour on two cores, so `make test-served` starts it, and `make test` does not.
"""

import os
import re
import socket

import pytest

from referee_lab.config import VllmModel
from referee_lab.models.backends import backend_for
from referee_lab.models.client import Client
from referee_lab.provenance.verify import verify
from tests.support.asking import ONCE, asks
from tests.support.studies import StudyFolder, shared_data, tool_environment
from tests.support.verifiers import rewards, run_vf_eval

pytestmark = pytest.mark.skipif("REFEREE_LAB_CPU_VLLM" not in os.environ, reason="run `make test-served`")
CLIPS = 8


def served(size):
    return {
        "backend": "vllm",
        "weights": f"HuggingFaceTB/SmolVLM-{size}-Instruct",
        "command": [os.environ["REFEREE_LAB_CPU_VLLM"], "-m", "vllm.entrypoints.openai.api_server"],
        "device": "cpu",
        "dtype": "bfloat16",
        "max_model_len": 1024,
        "max_tokens": 6,
        "image": {"do_image_splitting": False, "size": {"longest_edge": 512}},
    }


def run_and_read_the_logs(study):
    """Return how many new calls each model got, and how many servers were started."""
    logs = study.folder / "logs/results"
    for old in logs.glob("ask.*.log"):
        old.unlink()
    process = study.start()
    output = process.communicate()[0]
    assert process.returncode == 0, output
    calls = dict.fromkeys(study.config["models"], 0)
    for log in logs.glob("ask.*[0-9].log"):
        for model, count in re.findall(r"(\S+): (\d+) new calls", log.read_text()):
            calls[model] += int(count)
    return calls, len(list(logs.glob("ask.*.server.log")))


def test_a_family_is_built_sealed_changed_and_scored_by_verifiers(tmp_path):
    study = StudyFolder(
        tmp_path / "study",
        None,
        dataset={"source": str(shared_data("droid-17")), "camera": "wrist_left"},
        clips={"count": CLIPS, "keyframes": 2},
        question=["gripper-closed", "succeeded"],
        referee={"model": ["larger", "smaller"]},
        candidates=["larger"],
        models={"larger": served("500M"), "smaller": served("256M")},
    )
    repeats, predictions = 2 * CLIPS * 2, 4 * CLIPS
    assert run_and_read_the_logs(study) == ({"larger": repeats + predictions, "smaller": repeats}, 2)
    first = verify(study.results)
    assert first.ok
    assert len(study.json("study.json")["pairs"]) == 4

    study.config["models"]["smaller"]["max_tokens"] = 4
    assert run_and_read_the_logs(study) == ({"larger": 0, "smaller": repeats}, 1)
    assert verify(study.results).ok

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    backend = backend_for("larger", VllmModel(**served("500M"), port=port), tmp_path / "cache")
    with Client(backend, 2, tmp_path / "server.log") as client:
        client.ask_all(asks(1, ONCE), lambda replies: None)  # It starts the server, which then stays up.
        for question, generation in (("gripper_closed", "0.2"), ("succeeded", "0.4")):
            task, scratch = f"{question}_escalation_router_larger", tmp_path / question
            environment, url = tool_environment(f"verifiers-{generation}"), f"http://127.0.0.1:{port}/v1"
            run_vf_eval(
                study.results / "environments" / task, environment, generation, "larger", url, CLIPS, scratch
            )
            gold = {
                row["id"]: row["gold"]
                for row in study.table("gold.csv")
                if (row["question"], row["referee"]) == (question.replace("_", "-"), "larger")
            }
            ours = {run["id"]: float(run["answer"] == gold[run["id"]]) for run in study.runs(task, "larger")}
            assert rewards(scratch / "out", generation) == ours
