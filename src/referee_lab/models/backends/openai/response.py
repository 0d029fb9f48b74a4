"""Reading a chat completion. A status of 200 proves nothing: a failure may be reported anywhere inside."""

import json
import math
from typing import Any

from referee_lab.models.backends.openai.errors import (
    OUT_OF_TOKENS,
    Complaint,
    Failure,
    FailureKind,
    unfinished,
)
from referee_lab.models.calls import MAX_REPLY_CHARS, Reply, Token, is_cut_off, token_options, trim_tokens
from referee_lab.models.public import public_model_name

Json = dict[str, Any]


def read_completion(body: bytes, latency: float, sent: str) -> list[Reply | Failure] | Failure:
    """Return what became of each choice, or the failure of the whole request, whose text was `sent`."""
    try:
        response = json.loads(body)
        if isinstance(response, list):  # As Google wraps its errors.
            response = response[0]
        if failure := _error_in(response, sent):
            return failure
        if "choices" not in response and response.keys() & {"message", "msg", "detail"}:
            return _reported(response, sent)
        if choices := sorted(response["choices"], key=lambda choice: choice.get("index") or 0):
            return [_read_choice(choice, response, latency, sent) for choice in choices]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        pass
    return Failure(FailureKind.TRANSIENT, "the response is not a chat completion", excerpt(body))


def excerpt(body: bytes) -> str:
    """Return the start of a response's body, for a message."""
    return body[:20_000].decode(errors="replace")


def _error_in(part: Json, sent: str) -> Failure | None:
    error = part.get("error") or part.get("errors")
    return _reported(error, sent) if error else None


def _reported(error: Any, sent: str) -> Failure:
    return Complaint(json.dumps(error, ensure_ascii=False), 200, sent).failure()


def _read_choice(choice: Json, response: Json, latency: float, sent: str) -> Reply | Failure:
    if failure := _error_in(choice, sent):
        return failure
    finish_reason = str(choice.get("finish_reason") or "")[:40] or None
    # A filtered choice may have no message at all.
    message = choice.get("message") or {}
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    text = "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))
    if refusal := next(filter(None, (holder.get("refusal") for holder in (message, *parts))), None):
        return Failure(FailureKind.REFUSED, "the model declined", str(refusal))
    if failure := (
        _error_in(message, sent)
        or unfinished(text, finish_reason)
        or unfinished(text, choice.get("native_finish_reason"))
    ):
        return failure
    if not message:
        raise LookupError("message")
    usage, tokens = response.get("usage") or {}, _tokens(choice)
    thought = message.get("reasoning_content") or message.get("reasoning")
    thought_tokens = (usage.get("completion_tokens_details") or usage).get("reasoning_tokens")
    if (thought and not text.strip()) or (is_cut_off(finish_reason) and (thought or thought_tokens)):
        return OUT_OF_TOKENS
    if len(text) > MAX_REPLY_CHARS:
        return Failure(FailureKind.REJECTED, f"the reply is over the limit of {MAX_REPLY_CHARS:,} characters")
    # Usage covers all the choices of a request.
    share = round((usage.get("completion_tokens") or 0) / len(response["choices"]))
    names = [str(response[key]) for key in ("model", "system_fingerprint", "provider") if response.get(key)]
    return Reply(
        reply=text,
        prompt_tokens=int(usage.get("prompt_tokens") or 0) or None,
        completion_tokens=len(tokens) or share or None,
        latency=latency,
        finish_reason=finish_reason,
        served_by=" ".join(map(public_model_name, names))[:200] or None,
        tokens=tokens or None,
    )


def _tokens(choice: Json) -> list[Token]:
    tokens = []
    for entry in (choice.get("logprobs") or {}).get("content") or []:
        listed = entry.get("top_logprobs") or []
        # The token that was written is usually among the likeliest too, and must count once.
        written = [] if any(option["token"] == entry["token"] for option in listed) else [entry]
        options = (
            (str(option["token"]), option["logprob"])
            for option in (*written, *listed)
            if isinstance(option.get("logprob"), int | float) and math.isfinite(option["logprob"])
        )
        tokens.append((str(entry["token"]), token_options(options)))
    return trim_tokens(tokens)
