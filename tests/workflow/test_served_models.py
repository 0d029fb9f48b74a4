import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

from referee_lab.config import Clips, VllmModel
from referee_lab.models.backends import backend_for
from referee_lab.models.calls import ModelUnavailableError
from tests.support.asking import ask, asks, check_real_model, client_for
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


def check_ready(machine, clips=None, **settings):
    backend_for("m", VllmModel(**served(machine, **settings)), machine).check_ready(clips=clips)


def start_asking(machine, settings, **environment):
    """One clip, asked about in a process of its own."""
    program = (
        "import sys; from pathlib import Path; from referee_lab.config import VllmModel;"
        "from tests.support.asking import ask;"
        "print(ask(VllmModel.model_validate_json(sys.argv[1]), Path(sys.argv[2]))[1].unavailable)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", program, json.dumps(settings), machine],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        # Started in the background, the tests themselves would hand on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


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
        '{"image": {"count": 1, "width": 768, "height": 768}, "video": 0}',
    ):
        assert flag in line
    assert start["gpus"] == "0,1"
    assert start["vllm"]["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
    assert first[0][0].reply
    wait_until(lambda: not survivors(machine), 10)


def test_on_a_cpu_the_prefill_is_never_split_and_the_key_is_that_of_a_gpu(machine, monkeypatch):
    monkeypatch.setenv("VLLM_CPU_KVCACHE_SPACE", "7")
    ask(VllmModel(**served(machine, device="cpu")), machine)
    assert ask(VllmModel(**served(machine)), machine)[1].calls == 0
    [start] = jsonl(machine / "starts")
    assert "--no-enable-chunked-prefill" in start["arguments"]
    assert start["vllm"].items() >= {"VLLM_TARGET_DEVICE": "cpu", "VLLM_CPU_KVCACHE_SPACE": "7"}.items()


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
        check_ready(machine)
    (machine / "bin/nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-a, NVIDIA GB10, [N/A]'\n")
    check_ready(machine)


SHARDS = {"model-1-of-2.safetensors": 24, "model-2-of-2.safetensors": 24}


@pytest.mark.parametrize(
    ("files", "config", "settings", "gigabytes"),
    [
        (SHARDS | {"consolidated.safetensors": 48}, {}, {}, 48),
        ({"consolidated.safetensors": 48}, {}, {}, 48),
        (SHARDS | {"model.fp16.safetensors": 48}, {}, {}, 48),
        (SHARDS, {}, {"quantization": "fp8"}, 24),
        (SHARDS, {}, {"extra_args": ["--quantization=fp8"]}, 24),
        (SHARDS, {}, {"quantization": "bitsandbytes"}, 12),
        (SHARDS, {"quantization_config": {"bits": 4}}, {"quantization": "awq"}, 48),
        (SHARDS, {"quantization_config": {"bits": 8}}, {"quantization": "fp8"}, 48),
        (SHARDS, {"torch_dtype": "float32"}, {}, 24),
        (SHARDS, {"text_config": {"dtype": "bfloat16"}}, {"dtype": "float32"}, 96),
        (SHARDS, {}, {"extra_args": ["--cpu-offload-gb", "28"]}, 18),
    ],
)
def test_memory_is_checked_for_what_vllm_would_load(machine, files, config, settings, gigabytes):
    for name, size in files.items():
        with (machine / "weights" / name).open("wb") as file:
            file.truncate(size * 10**9)  # Sparse.
    (machine / "weights/config.json").write_text(json.dumps(config))
    if "model.fp16.safetensors" in files:
        index = {"weight_map": dict(enumerate(SHARDS))}
        (machine / "weights/model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ModelUnavailableError, match=f"its weights take {gigabytes} GB"):
        check_ready(machine, gpu_memory_share=0.1, **settings)


def test_a_gpu_that_another_program_fills_is_passed_over_or_refused(machine):
    def report_free(first, second):
        (machine / "bin/nvidia-smi").write_text(
            f"#!/bin/sh\ncase $1 in *free*) echo '0, {first}'; echo '1, {second}';; "
            "*) echo '0, GPU-a, A10, 24000'; echo '1, GPU-b, A10, 24000';; esac\n"
        )

    report_free(12000, 18000)
    with pytest.raises(ModelUnavailableError, match=r"needs 90% .* GPU 1 has 75%"):
        check_ready(machine)
    report_free(12000, 23000)
    ask(VllmModel(**served(machine)), machine)
    assert [start["gpus"] for start in jsonl(machine / "starts")] == ["1"]


def test_several_rounds_share_one_server(machine):
    with client_for(VllmModel(**served(machine)), machine) as client:
        client.ask_all(asks(1), print)
        client.ask_all(asks(3), print)
    assert (client.calls, len(jsonl(machine / "starts"))) == (6, 1)
    assert not survivors(machine)


def test_a_driver_too_old_for_the_wheel_is_refused(machine):
    (machine / "bin/vllm").touch(0o755)
    (machine / "bin/gcc").touch(0o755)
    for driver, outcome in (
        ("580.65.06", nullcontext()),
        ("550.54.15", pytest.raises(ModelUnavailableError, match="580")),
    ):
        (machine / "bin/nvidia-smi").write_text(
            f"#!/bin/sh\ncase $1 in *driver*) echo {driver};; *) echo '0, GPU-a, A10, 24000';; esac\n"
        )
        with outcome:
            check_ready(machine, command=["vllm", "serve"])


def test_too_many_keyframes_for_the_context_are_refused_before_any_is_cut(machine):
    (machine / "weights/config.json").write_text('{"mm_tokens_per_image": 256}')
    check_ready(machine, Clips(keyframes=31))  # 31 * 256 + 256 = 8,192
    with pytest.raises(ModelUnavailableError, match=r"8,192 tokens .* max_model_len is 8,192"):
        check_ready(machine, Clips(keyframes=32))


def test_keyframes_too_large_for_the_context_are_refused_before_the_server_starts(machine):
    (machine / "weights/config.json").write_text(
        '{"vision_config": {"patch_size": 1, "spatial_merge_size": 2}}'
    )
    small = served(machine, max_model_len=400)
    assert "max_model_len is 400" in ask(VllmModel(**small), machine)[1].unavailable
    assert not jsonl(machine / "starts")
    assert ask(VllmModel(**small, image={"max_pixels": 400}), machine)[1].calls == 2


def test_a_server_that_dies_shows_the_cause_and_its_last_words(machine, caplog):
    _, client = ask(VllmModel(**served(machine, extra_args=["--crash"])), machine)
    assert "(torch.OutOfMemoryError: CUDA out of memory)" in client.unavailable
    assert "| RuntimeError: Engine core initialization failed" in caplog.text
    wait_until(lambda: not survivors(machine), 10)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_its_job(machine, stop):
    job = start_asking(machine, served(machine), SCRIPTED_DELAY="300")
    wait_until(lambda: survivors(machine))
    os.killpg(job.pid, stop)
    wait_until(lambda: not survivors(machine), 30)
    job.communicate(timeout=60)


def test_no_server_outlives_a_kill_9_of_snakemake(machine, study):
    study.build("keyframes")
    study.config["models"]["ref"] = served(machine)
    study.environment["SCRIPTED_DELAY"] = "300"
    run = study.start("referee", start_new_session=True)
    wait_until(lambda: survivors(machine))
    run.kill()
    wait_until(lambda: not survivors(machine), 30)
    run.communicate(timeout=60)


def test_weights_are_downloaded_before_the_server_starts_and_a_narrow_token_is_named(machine):
    for copy in ("model", "consolidated"):
        (machine / f"weights/{copy}.safetensors").write_text(copy)
    with HubServer({"org/open": machine / "weights"}) as hub:
        settings, environment = (
            served(machine, weights="org/open"),
            hub.environment | {"HF_HOME": str(machine / "hf")},
        )
        hub.refuse = lambda method, path: 403 if "/resolve/" in path else None
        assert "public gated repos" in start_asking(machine, settings, **environment).communicate()[0]
        hub.refuse = lambda method, path: None
        start_asking(machine, settings, **environment).communicate()
    [start] = jsonl(machine / "starts")
    assert start["weights_held"] == ["model.safetensors"]
    assert start["arguments"][1].endswith(f"/snapshots/{COMMIT}")


def test_shared_weights_load_once_per_gpu_and_a_gated_candidate_is_tried_again(machine, study):
    with HubServer({"org/open": machine / "weights", "org/gated": machine / "weights"}) as hub:
        hub.gated, study.config["batches"] = {"org/gated"}, 2
        study.build("keyframes")
        study.environment |= hub.environment | {"HF_HOME": str(machine / "hf")}
        study.config["models"] = {
            "ref": served(machine, weights="org/open"),
            "cand": served(machine, weights="org/gated"),
        }
        study.config["candidates"] = ["ref", "cand"]
        output = study.run("baselines", "--resources", "gpu=2")
        assert output.index("cand will not be run: org/gated is gated") < output.index("rule ask")
        assert [(row["status"], row["scored"]) for row in study.table("baselines.csv")] == [
            ("ran", "12"),
            ("not run", "0"),
        ]
        assert len(jsonl(machine / "starts")) == 2
        assert study.json("asked/hands_visible/ref.json")["identity"]["revision"] == COMMIT

        hub.gated = set()
        study.run("baselines")
    assert [row["scored"] for row in study.table("baselines.csv")] == ["12", "12"]
    assert [COMMIT in " ".join(start["arguments"]) for start in jsonl(machine / "starts")] == [True] * 3


@pytest.mark.skipif("REFEREE_LAB_CPU_VLLM" not in os.environ, reason="opt-in: see docs/models.md")
def test_real_vllm_answers_with_probabilities_and_distinct_repeats(tmp_path):
    model = VllmModel(
        backend="vllm",
        weights="HuggingFaceTB/SmolVLM-256M-Instruct",
        command=[os.environ["REFEREE_LAB_CPU_VLLM"], "-m", "vllm.entrypoints.openai.api_server"],
        device="cpu",
        dtype="bfloat16",
        max_model_len=1024,
        max_tokens=6,
        image={"do_image_splitting": False, "size": {"longest_edge": 512}},
    )
    check_real_model(model, tmp_path)
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if "vllm.entrypoints" in " ".join(p.info["cmdline"] or [])
    ]
