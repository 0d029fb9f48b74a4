"""The reply cache, and the keys and seeds that tie a reply to exactly what was asked."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from referee_lab.errors import UserError
from referee_lab.models.backends.openai.errors import OUT_OF_TOKENS, unfinished
from referee_lab.models.calls import Identity, Prompt, Reply, Sample
from referee_lab.models.gpus import Hardware
from referee_lab.models.identity import model_key, reply_store
from referee_lab.storage.cache import PackedStore, Store
from referee_lab.storage.files import digest, sha256

_SEEDS = 2**31 - 10_000


def request_key(prompt: Prompt, frame_hashes: Sequence[str]) -> str:
    """Hash what a model is shown: the prompt and the frames."""
    return digest(prompt, frame_hashes)


def sample(request: str, temperature: float, repeat: int) -> Sample:
    """Seed one repeat of a request. Seeds count up with the repeat, as vLLM's do over a request's choices."""
    return Sample(float(temperature), repeat, int(request[:16], 16) % _SEEDS + repeat)


def require_writable_cache(cache: Path) -> None:
    """Refuse a cache that cannot store replies, since each would be paid for again."""
    _require_writable(PackedStore(cache, "replies").folder, cache)


def _require_writable(folder: Path, cache: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise UserError(
            f"the cache {cache} cannot take new replies ({folder}: {error.strerror}). "
            "Make it writable, or set `cache` to a copy of it that is."
        ) from None


class Origin(TypedDict):
    """The machine and the package versions that ran a model's weights."""

    hardware: Hardware
    packages: dict[str, str]


class ReplyCache:
    """One model's cached replies."""

    def __init__(self, cache: Path, identity: Identity) -> None:
        self._cache, self._model = cache, model_key(cache, identity)
        self._replies = reply_store(cache, self._model)
        self._origins = Store(cache, "origins")

    def is_empty(self) -> bool:
        return self._replies.is_empty()

    def require_writable(self) -> None:
        _require_writable(self._replies.folder, self._cache)

    def _key(self, request: str, sample: Sample) -> str:
        return sha256(f"{self._model} {request} {sample.temperature!r} {sample.repeat}".encode())

    def get(self, request: str, sample: Sample) -> Reply | None:
        """Return the stored reply, or None where the model has yet to be asked."""
        for payload in self._replies.versions(self._key(request, sample)):
            reply = Reply.from_stored(json.loads(payload))
            # Earlier releases stored some failures. A thought that was cut off would only be cut off again.
            if (failure := unfinished(text := reply.reply or "", reply.finish_reason)) is None:
                return reply
            if failure is OUT_OF_TOKENS and text.strip():
                return failure.as_reply()
        return None

    def keep(self, request: str, sample: Sample, reply: Reply) -> Reply:
        """Store a reply and return the one that stands: the first, whoever got it. No failure is stored."""
        if reply.error is not None:
            return reply
        if failure := unfinished(reply.reply or "", reply.finish_reason):
            return failure.as_reply()
        if earlier := self.get(request, sample):
            return earlier
        self._replies.put(self._key(request, sample), json.dumps(reply.stored()).encode())
        return reply

    def origins(self) -> list[Origin]:
        """List the machines that produced this model's replies, which may not be the one reading them."""
        return list(self._origins.get_json(self._model) or [])

    def add_origin(self, origin: Origin) -> None:
        """Record a machine that has run this model."""
        if origin not in (known := self.origins()):
            self._origins.put_json(self._model, [*known, origin])
