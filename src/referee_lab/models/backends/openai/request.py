"""Writing a chat request, and leaving out of it what a server turns out to refuse."""

import base64
import json
import logging
import re
from collections.abc import Sequence

from referee_lab.config import OpenAIModel
from referee_lab.models.backends.openai.errors import Failure, FailureKind
from referee_lab.models.backends.openai.response import Json
from referee_lab.models.calls import TOP_LOGPROBS, ModelUnavailableError, Prompt, Sample

log = logging.getLogger(__name__)
_NAMES_N = re.compile(r"(?<![\w\\/-])n(?![\w/-])|n_cmpl|candidate|(multiple|one|completions?) choice")
# Some servers quote the whole request back, whatever was wrong with it.
_NAMES_TEMPERATURE = re.compile(r"temperature(?!\\?[\"']: ?\d)")


def message_content(prompt: Prompt, frames: Sequence[bytes], between: str | None) -> bytes:
    # Base64 needs no escaping, and passing it through the JSON encoder is most of a call's CPU.
    image = b'{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,%s"}}'
    separator = b",%s," % _text(between) if between else b","
    images = separator.join(image % base64.b64encode(frame) for frame in frames)
    return b",".join(filter(None, [_text(prompt.before), images, _text(prompt.after)]))


def _text(text: str) -> bytes:
    return json.dumps({"type": "text", "text": text}).encode()


def encode_request(fields: Json, content: bytes) -> bytes:
    return b'%s,"messages":[{"role":"user","content":[%s]}]}' % (json.dumps(fields).encode()[:-1], content)


class RequestFields:
    """Every field of a request but its messages."""

    def __init__(self, model: OpenAIModel) -> None:
        self._model, self.send_n = model, model.send_n
        self._limit_name = "max_tokens"
        self._dropped = set() if model.send_temperature else {"temperature"}
        if not model.logprobs:
            self._dropped |= {"logprobs", "top_logprobs"}

    def of(self, samples: Sequence[Sample]) -> Json:
        fields = {
            "model": self._model.name,
            "temperature": samples[0].temperature,
            self._limit_name: self._model.max_tokens,
            "logprobs": True,
            "top_logprobs": TOP_LOGPROBS,
            "seed": samples[0].seed,
            **({"n": len(samples)} if len(samples) > 1 else {}),
        }
        return {
            name: value for name, value in fields.items() if name not in self._dropped
        } | self._model.extra_body

    def adapt(self, sent: Json, failure: Failure) -> bool:
        """Stop sending a field that the server names, if a study can do without it. True if so."""
        complaint, status = failure.words.lower(), failure.status
        ours = sent.keys() - self._model.extra_body.keys()
        rejected = status in (400, 422) and failure.kind is FailureKind.REJECTED and not failure.advice
        if "logprobs" in ours and re.search("log.?prob", complaint) and status not in (None, 401, 429):
            if "logprobs" not in self._dropped:
                log.warning("%s refuses logprobs, so its answers come without probabilities.", sent["model"])
            self._dropped |= {"logprobs", "top_logprobs"}
        elif rejected and "max_tokens" in ours and "max_completion_tokens" in complaint:
            self._limit_name = "max_completion_tokens"
        elif rejected and "seed" in ours and "seed" in complaint:
            self._dropped.add("seed")
        # llama.cpp has refused n with a status of 500.
        elif (rejected or status == 500) and "n" in ours and _NAMES_N.search(complaint):
            self.send_n = False
        elif rejected and "temperature" in ours and _NAMES_TEMPERATURE.search(complaint):
            raise ModelUnavailableError(
                f"its server refuses the temperature ({failure}). Set `send_temperature: false` to let the "
                "model choose its own. The study then loses control of the sampling: the repeats are not at "
                "the stated temperature, and a call meant for 0 may give another answer each time."
            )
        else:
            return False
        return True
