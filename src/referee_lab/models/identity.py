"""What makes a model the same model: everything that can change an answer, and nothing else."""

import itertools
import re
from pathlib import Path

from referee_lab.config import Model, OpenAIModel, VllmModel, is_hub_id, local_folder, public_name
from referee_lab.errors import UserError
from referee_lab.files import Row, digest, files_under
from referee_lab.hub import known_commit, resolve_commit
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.store import remembered_sha256

# Any setting that is not listed here is part of the identity, so a new one is safe by default.
OPERATIONAL = {
    "api_key_env", "batch_size", "command", "concurrency", "cost", "device", "gpu_memory_share", "jobs",
    "port", "retries", "send_n", "startup_timeout", "tensor_parallel", "timeout", "url",
}  # fmt: skip
_SECRET_FLAG = re.compile(r"--(api[-_]key|hf[-_]token)")


def settings(name: str, model: Model) -> Row:
    """The identity as the config states it, before the weights are looked up."""
    stated = model.model_dump(mode="json", exclude=OPERATIONAL)
    if isinstance(model, OpenAIModel):
        return stated | {"name": model.name or name}
    if isinstance(model, VllmModel):
        flags = [
            *itertools.dropwhile(lambda word: not word.startswith("--"), model.command),
            *model.extra_args,
        ]
        if any(_SECRET_FLAG.match(flag) for flag in flags):
            raise UserError(
                f"models.{name}: a key among the server's arguments would be stored with the results. "
                "Remove it: the server listens on loopback only, and reads HF_TOKEN from the environment."
            )
        stated["extra_args"] = [_without_folder(flag) for flag in flags]
    return stated | {"weights": public_name(model.weights)}


def named_files(model: Model) -> list[Path]:
    """Local files whose content decides the answers: weights, and a chat template or the like."""
    if isinstance(model, OpenAIModel):
        return []
    folder = local_folder(model.weights)
    arguments = [_named_file(flag) for flag in model.extra_args] if isinstance(model, VllmModel) else []
    return [
        *(folder / name for name in (files_under(folder) if folder else []) if folder),
        *filter(None, arguments),
    ]


def _named_file(argument: str) -> Path | None:
    value = argument.rpartition("=")[2]
    return Path(value) if len(value) < 250 and Path(value).is_file() else None


def _without_folder(argument: str) -> str:
    file = _named_file(argument)
    return argument.removesuffix(argument.rpartition("=")[2]) + file.name if file else argument


def identity(name: str, model: Model, cache: Path) -> Row:
    stated = settings(name, model)
    if files := named_files(model):
        stated["files"] = digest([(file.name, remembered_sha256(file, cache)) for file in files])
    if isinstance(model, OpenAIModel) or local_folder(model.weights):
        return stated
    if not is_hub_id(model.weights):
        raise ModelUnavailableError(f"{model.weights} is neither a folder nor a Hub id. Correct `weights`.")
    try:
        return stated | {"revision": resolve_commit(cache, "model", model.weights, model.revision)}
    except UserError as error:
        raise ModelUnavailableError(str(error)) from None


def is_resolved(model: Model, cache: Path) -> bool:
    """Whether `identity` can answer without the network."""
    if isinstance(model, OpenAIModel) or local_folder(model.weights):
        return True
    return known_commit(cache, "model", model.weights, model.revision) is not None
