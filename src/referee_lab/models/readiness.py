"""Whether a model can run here, found out before anything large is downloaded or any call is made."""

import importlib.util
import os
import shutil
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from referee_lab.config import Model, OpenAIModel, TransformersModel, VllmModel, gpus_needed, local_folder
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.files import require_disk
from referee_lab.hub import call_hub, resolve_commit
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.models.gpus import Gpu, visible_gpus

# Activations and a first few sequences of KV cache. Deliberately low: this refuses only the hopeless.
_OVERHEAD_BYTES = 2e9


def program_path(program: str) -> str | None:
    """The environment that runs the pipeline counts, whether or not it is activated."""
    return shutil.which(
        program, path=os.environ.get("PATH", "") + os.pathsep + str(Path(sys.executable).parent)
    )


def memory_share(model: VllmModel, gpu: Gpu) -> float:
    # Unified memory also holds the operating system and the pipeline.
    return model.gpu_memory_share or (0.7 if gpu.unified else 0.9)


def require_torch(purpose: str) -> None:
    for package in ("torch", "transformers"):
        if importlib.util.find_spec(package) is None:
            raise MissingExtraError(purpose, package, "local")


def check_ready(model: Model, cache: Path, runs_here: bool = True) -> None:
    """`runs_here` is false on a login node, whose hardware says nothing about the cluster's."""
    try:
        if isinstance(model, OpenAIModel):
            _check_endpoint(model, runs_here)
            return
        gpus = _check_software_and_gpus(model) if runs_here else []
        size = _check_weights(model, cache)
        if runs_here:
            _check_memory(model, size, gpus)
    except UserError as error:
        raise ModelUnavailableError(str(error)) from None


def _check_endpoint(model: OpenAIModel, runs_here: bool) -> None:
    from referee_lab.models.endpoint import api_key, proxy_for

    api_key(model)
    if not runs_here or proxy_for(model.url):
        return
    address = urlsplit(model.url)
    try:
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), timeout=10).close()
    except OSError as error:
        raise UserError(
            f"{model.url} cannot be reached ({error.strerror or error}). Start the server, or correct `url`."
        ) from None


def _check_software_and_gpus(model: VllmModel | TransformersModel) -> list[Gpu]:
    needed = gpus_needed(model)
    gpus = visible_gpus() if needed else []
    if needed and not gpus:
        raise UserError(
            "it needs an NVIDIA GPU, and none is visible here. `make demo` (or `referee-lab init --demo`) "
            "runs the whole pipeline on the CPU, and `backend: openai` uses a server elsewhere."
        )
    if len(gpus) < needed:
        raise UserError(f"tensor_parallel is {needed}, but {len(gpus)} GPUs are visible. Lower it.")
    if isinstance(model, TransformersModel):
        require_torch("the transformers backend")
    elif program_path(model.command[0]) is None:
        if model.command[0] == "vllm":
            raise MissingExtraError("the vllm backend", "vLLM", "vllm")
        raise UserError(f"the program {model.command[0]} was not found. Correct `command`.")
    return gpus


def _check_weights(model: VllmModel | TransformersModel, cache: Path) -> int:
    """Their size in bytes, or 0 where the Hub does not say."""
    if folder := local_folder(model.weights):
        return sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    from huggingface_hub import HfApi, constants, hf_hub_download, try_to_load_from_cache

    repo, commit = model.weights, resolve_commit(cache, "model", model.weights, model.revision)
    if isinstance(config := try_to_load_from_cache(repo, "config.json", revision=commit), str) and (
        held := list(Path(config).parent.glob("*.safetensors"))
    ):
        return sum(file.stat().st_size for file in held)
    try:  # A gated repository shows its listing to anyone, but not its files.
        call_hub(repo, lambda: hf_hub_download(repo, "config.json", revision=commit))
    except FileNotFoundError:
        raise UserError(f"{repo} has no config.json. Name a model in the transformers format.") from None
    info = call_hub(repo, lambda: HfApi().model_info(repo, revision=commit, files_metadata=True, timeout=30))
    files = [file for file in info.siblings or [] if "/" not in file.rfilename]
    size = sum(file.size or 0 for file in files if file.rfilename.endswith(".safetensors"))
    require_disk(Path(constants.HF_HUB_CACHE), size)
    return size


def _check_memory(model: VllmModel | TransformersModel, size: int, gpus: list[Gpu]) -> None:
    if isinstance(model, VllmModel) and model.quantization:
        size //= 4
    if gpus:
        share = memory_share(model, gpus[0]) if isinstance(model, VllmModel) else 1
        available = min(gpu.memory for gpu in gpus) * share * gpus_needed(model)
    else:
        available = psutil.virtual_memory().total
    if size + _OVERHEAD_BYTES * bool(gpus) > available:
        raise UserError(
            f"its weights take {size / 1e9:.0f} GB, and it may use {available / 1e9:.0f} GB of "
            f"{'GPU ' if gpus else ''}memory. Choose smaller or quantized weights, or raise "
            "gpu_memory_share or tensor_parallel."
        )
