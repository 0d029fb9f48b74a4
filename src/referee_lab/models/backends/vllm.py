"""`backend: vllm`: a server that the job starts for itself."""

import itertools
import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from referee_lab.config import OpenAIModel, VllmModel
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.models.backends.weights import WeightsBackend
from referee_lab.models.calls import Connection, Identity
from referee_lab.models.gpus import Gpu, lease
from referee_lab.models.meter import Account
from referee_lab.models.readiness import program_path

_SECRET_FLAG = re.compile(r"--(api[-_]key|hf[-_]token)")


@dataclass(frozen=True)
class VllmBackend(WeightsBackend):
    model: VllmModel
    _cpu_mem_mb = 16_000

    @property
    def gpus_needed(self) -> int:
        return super().gpus_needed * self.model.tensor_parallel

    def settings(self) -> Identity:
        in_command = itertools.dropwhile(lambda word: not word.startswith("--"), self.model.command)
        flags = [*in_command, *self.model.extra_args]
        if any(_SECRET_FLAG.match(flag) for flag in flags):
            raise UserError(
                f"models.{self.name}: a key among the server's arguments would be stored with the results. "
                "Remove it: the server listens on loopback only, and reads HF_TOKEN from the environment."
            )
        return super().settings() | {"extra_args": [_without_folder(flag) for flag in flags]}

    def named_files(self) -> list[Path]:
        return [*super().named_files(), *filter(None, map(_named_file, self.model.extra_args))]

    def callers(self, jobs: int) -> int:
        return max(1, self.model.concurrency // jobs)

    def memory_share(self, gpu: Gpu) -> float:
        # Unified memory also holds the operating system and the pipeline.
        return self.model.gpu_memory_share or (0.7 if gpu.unified else 0.9)

    def _check_software(self) -> None:
        if program_path(program := self.model.command[0]) is None:
            if program == "vllm":
                raise MissingExtraError("the vllm backend", "vLLM", "vllm")
            raise UserError(f"the program {program} was not found. Correct `command`.")

    def _check_memory(self, size: int, gpus: list[Gpu]) -> None:
        super()._check_memory(size // 4 if self.model.quantization else size, gpus)

    def _command(self, port: int, keyframes: int, gpus: Sequence[Gpu]) -> list[str]:
        model = self.model
        options = {
            "--host": "127.0.0.1",
            "--port": port,
            "--revision": None if self.folder else self.commit(),
            "--served-model-name": self.name,
            # Else the model's own defaults apply, and top_k=1 among them makes every repeat the same.
            "--generation-config": "vllm",
            "--max-model-len": model.max_model_len,
            "--limit-mm-per-prompt": json.dumps({"image": keyframes, "video": 0}),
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
            str(self.folder or model.weights),
            *(word for flag, value in options.items() if value is not None for word in (flag, str(value))),
            *model.extra_args,
        ]

    @asynccontextmanager
    async def open(self, keyframes: int, log: Path, account: Account) -> AsyncIterator[Connection]:
        from referee_lab.models.endpoint import open_endpoint
        from referee_lab.models.vllm_server import VllmServer, free_port, kept_running

        with lease(self.gpus_needed) as (gpus, locks):
            port = free_port(self.model.port)
            shared = self.model.model_dump(include={"max_tokens", "timeout", "retries"})
            served = OpenAIModel(
                backend="openai", url=f"http://127.0.0.1:{port}/v1", name=self.name, **shared
            )
            with kept_running(self._command(port, keyframes, gpus), gpus, locks, log) as keeper:
                async with open_endpoint(served, account) as endpoint:
                    server = VllmServer(keeper, endpoint, log)
                    await server.wait_until_healthy(port, self.model.startup_timeout)
                    yield server


def _named_file(argument: str) -> Path | None:
    value = argument.rpartition("=")[2]
    return Path(value) if len(value) < 250 and Path(value).is_file() else None


def _without_folder(argument: str) -> str:
    file = _named_file(argument)
    return argument.removesuffix(argument.rpartition("=")[2]) + file.name if file else argument
