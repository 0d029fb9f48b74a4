import os
import signal
import sys

import psutil
import pytest

from referee_lab.config import VllmModel
from referee_lab.models.backends import backend_for
from referee_lab.models.calls import ModelUnavailableError
from tests.support.asking import ask
from tests.support.hub_server import COMMIT, HubServer
from tests.support.studies import ROOT, jsonl, wait_until

COMMAND = [sys.executable, str(ROOT / "tests/support/scripted_vllm.py")]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Two GPUs as nvidia-smi reports them, some weights, and a record of the servers that start."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvidia-smi").write_text(
        "#!/bin/sh\necho '0, GPU-a, A10, 24000'; echo '1, GPU-b, A10, 24000'\n"
    )
    (tmp_path / "bin/nvidia-smi").chmod(0o755)
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/config.json").write_text("{}")
    (tmp_path / "starts").touch()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("SCRIPTED_STARTS", str(tmp_path / "starts"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path


def served(machine, **settings):
    return {"backend": "vllm", "weights": str(machine / "weights"), "command": COMMAND} | settings


def survivors(machine):
    pids = [pid for start in jsonl(machine / "starts") for pid in start["pids"]]
    return [p.pid for p in psutil.process_iter(["status"]) if p.pid in pids and p.info["status"] != "zombie"]


def test_a_server_starts_on_the_first_miss_with_safe_flags_and_is_stopped(machine):
    model = VllmModel(
        **served(machine, tensor_parallel=2, gpu_memory_share=0.5, extra_args=["--enforce-eager"])
    )
    first, _ = ask(model, machine, 3)
    assert ask(model.model_copy(update={"gpu_memory_share": 0.8, "port": 1}), machine, 3)[1].calls == 0
    [start] = jsonl(machine / "starts")
    line = " ".join(start["arguments"])
    for flag in (
        "--host 127.0.0.1",
        "--generation-config vllm",
        "--tensor-parallel-size 2",
        "utilization 0.5",
        "--enforce-eager",
    ):
        assert flag in line
    assert start["gpus"] == "0,1" and first[0][0].reply
    wait_until(lambda: not survivors(machine), 10)


@pytest.mark.parametrize(
    "change", [{"quantization": "fp8"}, {"image": {"max_pixels": 9}}, {"dtype": "half"}, {}]
)
def test_changed_settings_or_weights_never_get_an_old_answer(machine, change):
    ask(VllmModel(**served(machine)), machine)
    if not change:
        (machine / "weights/config.json").write_text("[]")
        os.utime(machine / "weights/config.json", (0, 0))
    assert ask(VllmModel(**served(machine, **change)), machine)[1].calls == 2


def test_weights_too_large_for_the_gpu_are_refused_unless_memory_is_unified(machine):
    with (machine / "weights/model.safetensors").open("wb") as file:
        file.truncate(3 * 10**9)
    (machine / "bin/nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-a, T400, 2000'\n")
    with pytest.raises(ModelUnavailableError, match="3 GB, and it may use 2 GB"):
        backend_for("m", VllmModel(**served(machine)), machine).check_ready()
    (machine / "bin/nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-a, NVIDIA GB10, [N/A]'\n")
    backend_for("m", VllmModel(**served(machine)), machine).check_ready()


def test_a_server_that_dies_shows_its_last_words(machine, study):
    study.config["models"]["ref"] = served(machine, extra_args=["--crash"])
    assert "| CUDA out of memory" in study.run("referee", fails=True)
    wait_until(lambda: not survivors(machine), 10)


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9 of snakemake", "kill -9 of everything"])
def test_no_server_outlives_its_run(machine, study, how):
    study.config["models"]["ref"] = served(machine)
    study.environment["SCRIPTED_DELAY"] = "300"
    # Started in the background, the tests themselves would hand on an ignored SIGINT.
    run = study.start(
        "referee", start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: survivors(machine))
    if how == "kill -9 of snakemake":
        run.kill()
    else:
        os.killpg(run.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    wait_until(lambda: not survivors(machine), 30)
    run.communicate(timeout=60)


def test_shared_weights_load_once_per_gpu_and_a_gated_candidate_is_tried_again(machine, study):
    with HubServer({"org/open": machine / "weights", "org/gated": machine / "weights"}) as hub:
        hub.gated = {"org/gated"}
        study.environment |= hub.environment | {"HF_HOME": str(machine / "hf")}
        study.config["models"] = {
            "ref": served(machine, weights="org/open"),
            "cand": served(machine, weights="org/gated"),
        }
        study.config |= {"candidates": ["ref", "cand"], "batches": 2}
        output = study.run("baselines", "--resources", "gpu=2")
        assert output.index("cand will not be run: org/gated is gated") < output.index("rule fetch")
        assert [(row["status"], row["scored"]) for row in study.table("baselines.csv")] == [
            ("ran", "12"),
            ("not run", "0"),
        ]
        assert len(jsonl(machine / "starts")) == 2
        assert study.json("asked/hands_visible/ref.json")["identity"]["revision"] == COMMIT

        hub.gated = set()
        study.run("baselines")
    assert [row["scored"] for row in study.table("baselines.csv")] == ["12", "12"]
    assert [COMMIT in start["arguments"] for start in jsonl(machine / "starts")] == [True] * 3


@pytest.mark.skipif("REFEREE_LAB_CPU_VLLM" not in os.environ, reason="opt-in: see docs/development.md")
def test_real_vllm_answers_with_probabilities_and_distinct_repeats(study):
    study.environment |= {
        "VLLM_TARGET_DEVICE": "cpu", "VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_WAIT_POLICY": "PASSIVE", "TORCHDYNAMO_DISABLE": "1", "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
    }  # fmt: skip
    study.config |= {
        "clips": {"count": 4, "keyframes": 1},
        # This model is 98% sure of "No.", so true samples would agree at a lower temperature.
        "referee": {"model": "ref", "repeats": 4, "temperature": 2.0},
    }
    study.config["models"]["ref"] = {
        "backend": "vllm",
        "weights": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "command": [os.environ["REFEREE_LAB_CPU_VLLM"], "-m", "vllm.entrypoints.openai.api_server"],
        "device": "cpu",
        "dtype": "bfloat16",
        "max_model_len": 1024,
        "max_tokens": 6,
        "image": {"do_image_splitting": False, "size": {"longest_edge": 512}},
        "extra_args": ["--enforce-eager"],
    }
    study.run("gold")
    runs = study.runs()
    assert len(runs) == 16 and not any(run["error"] for run in runs)
    assert any(run["probability"] for run in runs)
    assert len({(run["id"], run["reply"]) for run in runs}) > 4
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if "vllm.entrypoints" in " ".join(p.info["cmdline"] or [])
    ]
