"""Starting vLLM for one job, and stopping it whatever becomes of that job."""

import asyncio
import json
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from referee_lab.config import OpenAIModel, VllmModel, gpus_needed, local_folder
from referee_lab.files import Row
from referee_lab.models.calls import ModelUnavailableError, Prompt, Reply, Sample
from referee_lab.models.endpoint import Endpoint, open_endpoint
from referee_lab.models.gpus import Gpu, lease
from referee_lab.models.readiness import memory_share, program_path

log = logging.getLogger(__name__)
_LAST_LINES = 30


def server_command(
    name: str, model: VllmModel, revision: str | None, port: int, keyframes: int, gpus: Sequence[Gpu]
) -> list[str]:
    folder = local_folder(model.weights)
    options = {
        "--host": "127.0.0.1",
        "--port": port,
        "--revision": None if folder else revision,
        "--served-model-name": name,
        # Else the model's own defaults apply, and top_k=1 among them makes every repeat the same.
        "--generation-config": "vllm",
        "--max-model-len": model.max_model_len,
        "--limit-mm-per-prompt": json.dumps({"image": keyframes, "video": 0}),
        "--dtype": model.dtype,
        "--quantization": model.quantization,
        "--mm-processor-kwargs": json.dumps(model.image) if model.image else None,
        "--tensor-parallel-size": model.tensor_parallel,
        "--gpu-memory-utilization": memory_share(model, gpus[0]) if gpus else model.gpu_memory_share,
    }
    program, *arguments = model.command
    return [
        program_path(program) or program,
        *arguments,
        *([] if model.command[-1] == "serve" else ["--model"]),
        str(folder or model.weights),
        *(word for flag, value in options.items() if value is not None for word in (flag, str(value))),
        *model.extra_args,
    ]


def _free_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted or 0))
        except OSError:
            raise ModelUnavailableError(f"port {wanted} is taken. Remove `port` to get a free one.") from None
        return int(probe.getsockname()[1])


class _Server:
    def __init__(self, keeper: "subprocess.Popen[bytes]", endpoint: Endpoint, log_file: Path) -> None:
        self._keeper, self._endpoint, self._log_file = keeper, endpoint, log_file

    def failure(self, what: str) -> ModelUnavailableError:
        lines = self._log_file.read_text(errors="replace").splitlines()[-_LAST_LINES:]
        log.error("vLLM's last words:\n%s", "\n".join(f"  | {line}" for line in lines))
        last = next((line for line in reversed(lines) if line.strip()), "it printed nothing")
        return ModelUnavailableError(f"vLLM {what} ({last[-200:]}). See {self._log_file}.")

    async def wait_until_healthy(self, url: str, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:
            while self._keeper.poll() is None:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get(url) as response:
                        if response.status == 200:
                            return
                if time.monotonic() > deadline:
                    raise self.failure(f"was not healthy after {timeout:g} s, its startup_timeout")
                await asyncio.sleep(0.25)
        raise self.failure("stopped before it was healthy")

    async def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        async for sample, reply in self._endpoint.ask(prompt, frames, samples):
            if reply.error and self._keeper.poll() is not None:
                raise self.failure("stopped during the run")
            yield sample, reply


@asynccontextmanager
async def serve_vllm(
    name: str, model: VllmModel, identity: Row, keyframes: int, log_file: Path
) -> AsyncIterator[_Server]:
    with lease(gpus_needed(model)) as (gpus, locks), log_file.open("wb") as output:
        port = _free_port(model.port)
        command = server_command(name, model, identity["revision"], port, keyframes, gpus)
        # With VLLM_API_KEY set for some other server, this one would refuse us.
        environment = {key: value for key, value in os.environ.items() if key != "VLLM_API_KEY"}
        environment.setdefault("VLLM_NO_USAGE_STATS", "1")
        if gpus:
            environment.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # As nvidia-smi counts.
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.device for gpu in gpus)
        log.info("Starting vLLM for %s. Its output goes to %s.", name, log_file)
        keeper = subprocess.Popen(
            [sys.executable, "-m", "referee_lab.models.keeper", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment,
            pass_fds=locks,  # The GPU stays leased until the server is gone, not just the job.
            start_new_session=True,
        )
        try:
            shared = model.model_dump(include={"max_tokens", "timeout", "retries"})
            client = OpenAIModel(backend="openai", url=f"http://127.0.0.1:{port}/v1", name=name, **shared)
            async with open_endpoint(client) as endpoint:
                server = _Server(keeper, endpoint, log_file)
                await server.wait_until_healthy(f"http://127.0.0.1:{port}/health", model.startup_timeout)
                yield server
        finally:
            keeper.communicate()
