"""Writing a chat request, and leaving out of it what a server turns out to refuse."""

import base64
import json
import logging
from collections.abc import Sequence
from urllib.parse import urlsplit

from referee_lab.config import OpenAIModel
from referee_lab.models.backends.openai.errors import Failure, FailureKind
from referee_lab.models.backends.openai.response import Json
from referee_lab.models.calls import TOP_LOGPROBS, ModelUnavailableError, Prompt, Sample

log = logging.getLogger(__name__)
_FEWER_LOGPROBS = 5  # The most that several hosted services allow.
_NAMES_N = r"(?<![\w\\/-])n(?![\w/-])|n_cmpl|candidate|(multiple|one|completions?) choice"
_NO_PROVIDER = r"no endpoints found that (can handle|support) (the |all )?requested parameters"
_TEMPERATURE_ADVICE = (
    "Set `send_temperature: false` to let the model choose its own. The study then loses control of the "
    "sampling: the repeats are not at the stated temperature, and a call meant for 0 may give another answer "
    "each time."
)


def message_content(prompt: Prompt, frames: Sequence[bytes], between: str | None) -> bytes:
    """Encode the parts of the one message: the fixed text, the frames, and then the question."""
    # Base64 needs no escaping, and passing it through the JSON encoder is most of a call's CPU.
    image = b'{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,%s"}}'
    separator = b",%s," % _text(between) if between else b","
    images = separator.join(image % base64.b64encode(frame) for frame in frames)
    return b",".join(filter(None, [_text(prompt.before), images, _text(prompt.after)]))


def _text(text: str) -> bytes:
    return json.dumps({"type": "text", "text": text}).encode()


def encode_request(fields: Json, content: bytes) -> bytes:
    """Join a request's fields and its message, whose frames are encoded already."""
    return b'%s,"messages":[{"role":"user","content":[%s]}]}' % (json.dumps(fields).encode()[:-1], content)


class RequestFields:
    """Every field of a request but its messages."""

    def __init__(self, model: OpenAIModel) -> None:
        self._model, self.send_n = model, model.send_n
        self._limit_name, self._top_logprobs = "max_tokens", TOP_LOGPROBS
        self._dropped = set() if model.send_temperature else {"temperature"}
        if not model.logprobs:
            self._dropped |= {"logprobs", "top_logprobs"}
        self._extra: Json = dict(model.extra_body)
        if f".{urlsplit(model.url or '').hostname}".endswith(".openrouter.ai"):
            # It would otherwise pick providers that ignore the temperature, the seed or the logprobs.
            self._extra["provider"] = {"require_parameters": True} | (self._extra.get("provider") or {})

    def of(self, samples: Sequence[Sample]) -> Json:
        """Return the fields of the request for these samples."""
        fields = {
            "model": self._model.name,
            "temperature": samples[0].temperature,
            self._limit_name: self._model.max_tokens,
            "logprobs": True,
            "top_logprobs": self._top_logprobs,
            "seed": samples[0].seed,
        }
        if len(samples) > 1:
            fields["n"] = len(samples)
        return {name: value for name, value in fields.items() if name not in self._dropped} | self._extra

    def adapt(self, sent: Json, failure: Failure) -> bool:
        """Do without a field that the server refuses, if a study can. Return whether to try again."""
        field = _refused_field(failure, sent.keys() - self._extra.keys())
        if (
            field == "logprobs"
            and "top_logprobs" not in self._extra
            and sent["top_logprobs"] > _FEWER_LOGPROBS
        ):
            self._top_logprobs = _FEWER_LOGPROBS
        elif field == "logprobs":
            if "logprobs" not in self._dropped:
                log.warning("%s refuses logprobs, so its answers come without probabilities.", sent["model"])
            self._dropped |= {"logprobs", "top_logprobs"}
        elif field == "max_tokens":
            self._limit_name = "max_completion_tokens"
        elif field == "seed":
            self._dropped.add("seed")
        elif field == "n":
            self.send_n = False
        elif field == "temperature":
            raise ModelUnavailableError(
                f"its server refuses the temperature ({failure}). {_TEMPERATURE_ADVICE}",
                public="its server refuses the temperature.",
            )
        return field is not None


def _refused_field(failure: Failure, ours: set[str]) -> str | None:
    """Return which of the fields that we chose to send the server complains of."""
    if (complaint := failure.complaint) is None or failure.status in (401, 429):
        return None
    if complaint.says(_NO_PROVIDER):  # OpenRouter does not say which, so the least needed goes first.
        return next((field for field in ("n", "logprobs", "seed", "temperature") if field in ours), None)
    rejected = failure.status in (400, 422) and failure.kind is FailureKind.REJECTED and not failure.advice
    blamed = {
        "logprobs": complaint.names("logprobs", "log.?prob"),
        "max_tokens": rejected and complaint.says("max_completion_tokens"),
        "seed": rejected and complaint.names("seed", "seed"),
        # llama.cpp has refused n with a status of 500.
        "n": (rejected or failure.status == 500) and complaint.names("n", _NAMES_N),
        "temperature": rejected and complaint.names("temperature", "temperature"),
    }
    return next((field for field, is_blamed in blamed.items() if is_blamed and field in ours), None)
