"""Asking a server which weights stand behind a model's name."""

import threading
from contextlib import suppress

from referee_lab.config import OpenAIModel
from referee_lab.models.backends.openai.access import LOOK_UP_SECONDS, NoAnswerError, listing
from referee_lab.models.backends.openai.ollama import entry_in
from referee_lab.models.identity import NOT_STATED
from referee_lab.models.public import base_name, distinct_name
from referee_lab.storage.files import digest

# What llama.cpp says of the weights. Its other keys, such as n_ctx, change with how it was started.
_OF_THE_WEIGHTS = ("n_params", "size", "n_vocab", "n_embd", "n_ctx_train", "vocab_type")


def stated_weights(model: OpenAIModel) -> str | None:
    """Return a short name for the weights that the server has now, or None if it does not tell in time."""
    found: list[str | None] = [None]

    def look_up() -> None:
        with suppress(NoAnswerError):
            found.append(_look_up(model))

    # In a thread, since no timeout of a socket covers the look-up of a host's name.
    thread = threading.Thread(target=look_up, daemon=True)
    thread.start()
    thread.join(2 * LOOK_UP_SECONDS)
    return found[-1]


def _look_up(model: OpenAIModel) -> str | None:
    entries = listing(model, "/models", "data")
    entry = next((entry for entry in entries if entry.get("id") == model.name), None)
    if entry is None and len(entries) == 1 and "meta" in entries[0]:  # llama.cpp answers to any name.
        entry = entries[0]
    if entry and "meta" in entry:
        if not isinstance(meta := entry["meta"], dict):
            return None  # It is still loading.
        return f"{base_name(str(entry.get('id')))}#{digest([meta.get(key) for key in _OF_THE_WEIGHTS])[:12]}"
    if entry and entry.get("root"):  # vLLM's.
        return distinct_name(str(entry["root"]).rstrip("/"))
    if tag := entry_in(model, "/api/tags").get("digest"):
        return str(tag).removeprefix("sha256:")[:64]
    return NOT_STATED if entry else None
