"""`backend: vllm`: a server that the job starts for itself."""

import io
import itertools
import json
import logging
import os
import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

from referee_lab.config import Clips, OpenAIModel, VllmModel
from referee_lab.config.secrets import holds_secret
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.models.backends.base import FrameLimits
from referee_lab.models.backends.memory import loaded_bytes
from referee_lab.models.backends.vllm.frame_tokens import frame_tokens
from referee_lab.models.backends.weights import WeightsBackend
from referee_lab.models.calls import Connection, Identity, ModelUnavailableError
from referee_lab.models.cost import Account
from referee_lab.models.gpus import Gpu, free_memory, gpu_version, is_leased, lease, visible_gpus
from referee_lab.models.readiness import program_path, search_path
from referee_lab.storage.hub import call_hub

logger = logging.getLogger(__name__)
_OLDEST_DRIVER = 580  # CUDA 13's.
_NEEDED = ["*.safetensors", "*.json", "*.txt", "*.model", "*.tiktoken", "*.jinja", "*.py"]
_COPIES = ["*/*", "consolidated*"]  # The same weights in other formats.
_LOADS_ITS_OWN = re.compile(r"--(download[-_]dir|(load|config)[-_]format|tokenizer[-_]mode)")
# Like the port, these change no answer, so they are no part of the identity. `extra_args` overrides them.
_CPU_FLAGS = (
    "--no-enable-chunked-prefill",  # The CPU build dies on a seeded request whose prefill is split.
    "--enforce-eager",  # Compiling takes a C++ compiler, and longer than a small study does.
)
_CPU_ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "TORCHDYNAMO_DISABLE": "1",
    # Other jobs share the cores, so its threads are neither pinned to one nor spin while they wait.
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_WAIT_POLICY": "PASSIVE",
    # Its processes find each other on loopback, also on a machine with no network.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
_CPU_KV_CACHE_GIB = 2
_SECRET_FLAG = re.compile(r"--(api[-_]key|hf[-_]token)")


@dataclass(frozen=True)
class VllmBackend(WeightsBackend):
    """A model that a vLLM server runs for the length of a job."""

    model: VllmModel
    _cpu_mem_mb = 16_000

    @property
    def gpus_needed(self) -> int:
        return super().gpus_needed * self.model.tensor_parallel

    def _stated(self) -> Identity:
        in_command = itertools.dropwhile(lambda word: not word.startswith("--"), self.model.command)
        flags = [*in_command, *self.model.extra_args]
        if any(_SECRET_FLAG.match(flag) or holds_secret(flag) for flag in flags):
            raise UserError(
                f"models.{self.name}: a key among the server's arguments would be stored with the results. "
                "Remove it: the server listens on loopback only, and reads HF_TOKEN from the environment."
            )
        return super()._stated() | {"extra_args": [_without_folder(flag) for flag in flags]}

    def named_files(self) -> list[Path]:
        return [*super().named_files(), *filter(None, map(_named_file, self.model.extra_args))]

    def callers(self, jobs: int, asks_per_clip: int) -> int:
        return max(1, self.model.concurrency // jobs)

    def memory_share(self, gpu: Gpu) -> float:
        # Unified memory also holds the operating system and the pipeline.
        return self.model.gpu_memory_share or (0.7 if gpu.unified else 0.9)

    def _check(self, runs_here: bool, clips: Clips | None) -> None:
        super()._check(runs_here, clips)
        if clips:
            self._check_context([(1, 1)] * clips.keyframes)  # Their size is unknown until they are cut.

    def check_fits(self, frames: Sequence[bytes]) -> None:
        from PIL import Image

        self._check_context([Image.open(io.BytesIO(frame)).size for frame in frames])

    def _check_context(self, sizes: Sequence[tuple[int, int]]) -> None:
        model = self.model
        if self._extra_arg("max[-_]model[-_]len"):
            return  # That one overrides ours.
        processor = self.settings_file("preprocessor_config.json") | model.image
        config = self.settings_file("config.json")
        needed = sum(frame_tokens(config, processor, size) for size in sizes)
        if needed + model.max_tokens > model.max_model_len:
            raise ModelUnavailableError(
                f"{len(sizes)} keyframes take at least {needed:,} tokens and the reply {model.max_tokens:,}, "
                f"but max_model_len is {model.max_model_len:,}. Raise it, or lower clips.keyframes or "
                "clips.max_side."
            )

    def _check_software(self) -> None:
        if program_path(program := self.model.command[0]) is None:
            if program == "vllm":
                raise MissingExtraError("the vllm backend", "vLLM", "vllm")
            raise UserError(f"the program {program} was not found. Correct `command`.")
        if self.gpus_needed and (lack := _what_the_wheel_lacks()):
            if program == "vllm":
                raise UserError(f"{lack} If your build of vLLM does without, give its path in `command`.")
            logger.warning("%s may not start: %s", self.name, lack)

    def _in_memory(self, size: int) -> int:
        dtype = self._extra_arg("dtype") or self.model.dtype
        quantization = self._extra_arg("quantization|q") or self.model.quantization
        size = loaded_bytes(size, self.settings_file("config.json"), dtype, quantization)
        offloaded = self._extra_arg("cpu[-_]offload[-_]gb", r"\d+") or 0
        return max(0, size - int(offloaded) * 2**30 * self.gpus_needed)

    def _extra_arg(self, flag: str, value: str = r"\S+") -> str | None:
        """Return the last value that `extra_args` gives a flag. Both are regular expressions."""
        given = re.findall(rf"(?:^| )--?(?:{flag})[ =]({value})", " ".join(self.model.extra_args))
        return given[-1] if given else None

    def _check_memory(self, size: int, gpus: list[Gpu]) -> None:
        super()._check_memory(size, gpus)
        if len(roomy := self._gpus_with_room()) < self.gpus_needed:
            free = free_memory()
            gpu = max((gpu for gpu in gpus if gpu not in roomy), key=lambda gpu: free[gpu.device])
            raise UserError(
                f"vLLM needs {self.memory_share(gpu):.0%} of a GPU's memory to be free, and GPU {gpu.device} "
                f"has {free[gpu.device] / gpu.memory:.0%}. Stop what is using it, or lower gpu_memory_share."
            )

    def _gpus_with_room(self) -> list[Gpu]:
        """List the GPUs whose share is free, or will be once another job of ours ends."""
        if not self.gpus_needed:
            return []
        free = free_memory()
        return [
            gpu
            for gpu in visible_gpus()
            if free.get(gpu.device, gpu.memory) >= self.memory_share(gpu) * gpu.memory or is_leased(gpu)
        ]

    def _command(self, folder: Path | None, port: int, frames: FrameLimits, gpus: Sequence[Gpu]) -> list[str]:
        model = self.model
        # Without their size, it sets memory aside for the largest images that the model takes.
        images = {"count": frames.keyframes, "width": frames.longest_side, "height": frames.longest_side}
        options = {
            "--host": "127.0.0.1",
            "--port": port,
            "--revision": None if folder else self.commit(),
            "--served-model-name": self.name,
            # Else the model's own defaults apply, and top_k=1 among them makes every repeat the same.
            "--generation-config": "vllm",
            "--max-model-len": model.max_model_len,
            "--limit-mm-per-prompt": json.dumps({"image": images, "video": 0}),
            "--dtype": model.dtype,
            "--quantization": model.quantization,
            "--mm-processor-kwargs": json.dumps(model.image) if model.image else None,
            "--tensor-parallel-size": model.tensor_parallel,
            "--gpu-memory-utilization": self.memory_share(gpus[0]) if gpus else model.gpu_memory_share,
        }
        program, *arguments = model.command
        return [
            program_path(program) or program,
            *arguments,
            *([] if model.command[-1] == "serve" else ["--model"]),
            str(folder or model.weights),
            *(word for flag, value in options.items() if value is not None for word in (flag, str(value))),
            *(_CPU_FLAGS if model.device == "cpu" else ()),
            *model.extra_args,
        ]

    def _environment(self, gpus: Sequence[Gpu]) -> dict[str, str]:
        """Return the server's environment. A variable that the user has set overrides our default."""
        defaults = {
            "VLLM_NO_USAGE_STATS": "1",
            # FlashInfer's sampler compiles itself at start, with an nvcc that few machines have.
            "VLLM_USE_FLASHINFER_SAMPLER": "0",
        }
        ours = {"PATH": search_path()}
        if gpus:
            defaults["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # As nvidia-smi counts.
            ours["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.device for gpu in gpus)
        else:
            defaults |= _CPU_ENVIRONMENT
            if self.model.gpu_memory_share is None:  # It would claim nine tenths of the machine's memory.
                defaults["VLLM_CPU_KVCACHE_SPACE"] = str(_CPU_KV_CACHE_GIB)
        environment = defaults | dict(os.environ) | ours
        environment.pop("VLLM_API_KEY", None)  # Set for some other server, it would make this one refuse us.
        return environment

    def _download(self) -> Path | None:
        """Fetch the weights and return their folder, or None where vLLM must fetch them itself.

        Here it shows its progress, holds no GPU and does not count against startup_timeout. Given the Hub id
        instead, vLLM would look for the whole repository, which fails offline.
        """
        if self.folder or any(map(_LOADS_ITS_OWN.match, self.model.extra_args)):
            return self.folder
        from huggingface_hub import snapshot_download

        repo = self.model.weights
        logger.info("Fetching the weights of %s, unless they are here already.", repo)
        download = partial(
            snapshot_download, revision=self.commit(), allow_patterns=_NEEDED, ignore_patterns=_COPIES
        )
        try:
            snapshot = Path(call_hub(repo, lambda: download(repo)))
        except UserError as error:
            raise ModelUnavailableError(str(error)) from None
        return snapshot if any(snapshot.glob("*.safetensors")) else None

    @asynccontextmanager
    async def open(self, frames: FrameLimits, log: Path, account: Account) -> AsyncIterator[Connection]:
        from referee_lab.models.backends.openai.endpoint import open_endpoint
        from referee_lab.models.backends.vllm.server import VllmServer, free_port, kept_running, log_hit_rates

        folder = self._download()
        with lease(self.gpus_needed, self._gpus_with_room()) as (gpus, locks):
            port = free_port(self.model.port)
            shared = self.model.model_dump(include={"max_tokens", "timeout", "retries"})
            served = OpenAIModel(
                backend="openai", url=f"http://127.0.0.1:{port}/v1", name=self.name, **shared
            )
            command = self._command(folder, port, frames, gpus)
            with kept_running(command, self._environment(gpus), locks, log) as watchdog:
                async with open_endpoint(served, account) as endpoint:
                    server = VllmServer(watchdog, endpoint, log)
                    await server.wait_until_healthy(port, self.model.startup_timeout)
                    yield server
                    await log_hit_rates(port)


def _what_the_wheel_lacks() -> str | None:
    driver = gpu_version("driver_version")
    built_for_cuda_12 = any(metadata.distributions(name="nvidia-cuda-runtime-cu12"))
    if driver and driver < _OLDEST_DRIVER and not built_for_cuda_12:
        return (
            f"vLLM's wheel needs NVIDIA driver {_OLDEST_DRIVER} or later, and this is {driver:g}. Update it."
        )
    if not (os.environ.get("CC") or program_path("gcc") or program_path("clang")):
        return "vLLM compiles its kernels with gcc or clang, and neither is here. Install one."
    return None


def _named_file(argument: str) -> Path | None:
    value = argument.rpartition("=")[2]
    return Path(value) if len(value) < 250 and Path(value).is_file() else None


def _without_folder(argument: str) -> str:
    file = _named_file(argument)
    return argument.removesuffix(argument.rpartition("=")[2]) + file.name if file else argument
