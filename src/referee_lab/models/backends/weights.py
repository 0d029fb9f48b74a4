"""What the backends that load weights share: which weights they are, and whether they fit here."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from referee_lab.config import Clips, TransformersModel, VllmModel, is_hub_id, local_folder, public_name
from referee_lab.errors import UserError
from referee_lab.models.backends.base import Backend, Resources
from referee_lab.models.backends.memory import checkpoint_bytes
from referee_lab.models.calls import Identity, ModelUnavailableError
from referee_lab.models.gpus import Gpu, visible_gpus
from referee_lab.models.identity import FILES, keep_replies_of, recorded_identity
from referee_lab.models.public import base_name, public_setting
from referee_lab.storage.cache import remembered_sha256
from referee_lab.storage.files import digest, files_under, read_json, require_disk
from referee_lab.storage.hub import call_hub, known_commit, resolve_commit

# Activations and a first few sequences of KV cache. Deliberately low: this refuses only the hopeless.
_OVERHEAD_BYTES = 2e9
_CLIPS_PER_GPU = 250
_INDEX = "model.safetensors.index.json"


def _sizes_in(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("*.safetensors*")}


@dataclass(frozen=True)
class WeightsBackend(Backend):
    """A backend that loads weights on this machine, from a folder or from the Hub."""

    model: VllmModel | TransformersModel
    config_key: str = "weights"
    """The key that names the weights, for messages."""
    loads_weights = True
    _cpu_mem_mb = 8000

    @property
    def known_as(self) -> str:
        weights = self.model.weights
        return public_name(weights) if self.folder or is_hub_id(weights) else base_name(weights)

    @property
    def stated_revision(self) -> str | None:
        return self.model.revision

    @property
    def gpus_needed(self) -> int:
        return int(self.model.device == "cuda")

    @property
    def folder(self) -> Path | None:
        """The weights' folder, or None if they are on the Hub."""
        return local_folder(self.model.weights)

    def commit(self) -> str:
        """Return the commit of weights on the Hub. A branch is resolved once for each cache."""
        if not is_hub_id(self.model.weights):
            raise UserError(
                f"{self.model.weights} is neither a folder nor a Hub id. Correct `{self.config_key}`."
            )
        return resolve_commit(self.cache, "model", self.model.weights, self.model.revision)

    def _stated(self) -> Identity:
        return super()._stated() | {"weights": self.known_as}

    def _resolved(self) -> Identity:
        """Return the stated settings, with whatever they leave to this machine or the Hub filled in."""
        is_on_hub = not self.folder and is_hub_id(self.model.weights)
        return self._stated() | {"revision": self.commit()} if is_on_hub else self._stated()

    def identity(self) -> Identity:
        try:
            identity = self._resolved()
            if files := self.named_files():
                identity[FILES] = digest([(file.name, remembered_sha256(file, self.cache)) for file in files])
            elif recorded := recorded_identity(self.cache, public_setting(identity)):
                return recorded
            elif not self.folder:
                self.commit()  # Refuses a folder that is not there.
        except UserError as error:
            raise ModelUnavailableError(str(error)) from None
        keep_replies_of(self.cache, identity)
        return dict(public_setting(identity))

    def named_files(self) -> list[Path]:
        folder = self.folder
        return [folder / name for name in files_under(folder)] if folder else []

    def is_resolved(self) -> bool:
        weights = self.model.weights
        if self.folder:
            return True
        if is_hub_id(weights):
            return known_commit(self.cache, "model", weights, self.model.revision) is not None
        return recorded_identity(self.cache, public_setting(self._resolved())) is not None

    def resources(self, gpus: int) -> Resources:
        if taken := min(self.gpus_needed, max(1, gpus)):
            return Resources(threads=2, gpu=taken, mem_mb=32_000 * taken)
        return Resources(threads=8, gpu=0, mem_mb=self._cpu_mem_mb)

    def jobs(self, clips: int | None, gpus: int, batches: int | None) -> int:
        if not self.gpus_needed:
            return batches or 1
        # One job per GPU, so that weights load once on each, and none for less work than loading is worth.
        worthwhile = batches or (math.ceil(clips / _CLIPS_PER_GPU) if clips else gpus)
        return max(1, min(gpus // self.gpus_needed, worthwhile))

    def _check(self, runs_here: bool, clips: Clips | None) -> None:
        if not runs_here:
            self._weights_size()
            return
        gpus = self._gpus()
        self._check_software()
        self._check_memory(self._in_memory(self._weights_size()), gpus)

    @abstractmethod
    def _check_software(self) -> None: ...

    def _gpus(self) -> list[Gpu]:
        gpus = visible_gpus() if self.gpus_needed else []
        if self.gpus_needed and not gpus:
            raise UserError(
                "it needs an NVIDIA GPU, and none is visible here. `make demo` "
                "(or `referee-lab init --demo`) runs the whole pipeline on the CPU, and `backend: openai` "
                "uses a server elsewhere."
            )
        if len(gpus) < self.gpus_needed:
            raise UserError(
                f"tensor_parallel is {self.gpus_needed}, but {len(gpus)} GPUs are visible. Lower it."
            )
        return gpus

    def file(self, name: str) -> Path:
        """Return one file of the weights, downloading it if need be. Raises FileNotFoundError."""
        if folder := self.folder:
            return (folder / name).resolve(strict=True)
        from huggingface_hub import hf_hub_download

        repo = self.model.weights
        return Path(call_hub(repo, lambda: hf_hub_download(repo, name, revision=self.commit())))

    def settings_file(self, name: str) -> dict[str, Any]:
        """Read a JSON file beside the weights. If it is missing or broken, loading them will say so."""
        try:
            return dict(read_json(self.file(name)))
        except (OSError, ValueError, TypeError, UserError):
            return {}

    def _weights_size(self) -> int:
        """Return the weights' bytes, or 0 where the Hub does not say, after checking access and disk."""
        if folder := self.folder:
            return self._one_copy(_sizes_in(folder))
        from huggingface_hub import HfApi, constants, hf_hub_download, try_to_load_from_cache

        repo, commit = self.model.weights, self.commit()
        config = try_to_load_from_cache(repo, "config.json", revision=commit)
        if isinstance(config, str) and (held := self._one_copy(_sizes_in(Path(config).parent))):
            return held
        try:  # A gated repository shows its listing to anyone, but not its files.
            call_hub(repo, lambda: hf_hub_download(repo, "config.json", revision=commit))
        except FileNotFoundError:
            raise UserError(f"{repo} has no config.json. Name a model in the transformers format.") from None
        info = call_hub(
            repo, lambda: HfApi().model_info(repo, revision=commit, files_metadata=True, timeout=30)
        )
        size = self._one_copy({file.rfilename: file.size or 0 for file in info.siblings or []})
        require_disk(Path(constants.HF_HUB_CACHE), size)
        return size

    def _one_copy(self, sizes: dict[str, int]) -> int:
        index = self.settings_file(_INDEX) if _INDEX in sizes else {}
        return checkpoint_bytes(sizes, set((index.get("weight_map") or {}).values()))

    @abstractmethod
    def _in_memory(self, size: int) -> int:
        """Return the bytes that a checkpoint of this size takes once it is loaded."""

    def memory_share(self, gpu: Gpu) -> float:
        """Return the share of a GPU's memory that the model may take."""
        return 1

    def _check_memory(self, size: int, gpus: list[Gpu]) -> None:
        if gpus:
            available = min(gpu.memory for gpu in gpus) * self.memory_share(gpus[0]) * self.gpus_needed
        else:
            available = psutil.virtual_memory().total
        if (size + _OVERHEAD_BYTES if gpus else size) > available:
            raise UserError(
                f"its weights take {size / 1e9:.0f} GB, and it may use {available / 1e9:.0f} GB of "
                f"{'GPU ' if gpus else ''}memory. Choose smaller or quantized weights, or raise "
                "gpu_memory_share or tensor_parallel."
            )
