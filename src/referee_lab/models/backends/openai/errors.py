"""Sorting a failed call: by the server's code, then by its status, and only then by its own words."""

import json
import re
import time
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from referee_lab.models.answers import ends_in_thought
from referee_lab.models.calls import REFUSED, Reply, is_cut_off

MAX_RETRY_AFTER = 600
LENGTH_ADVICE = (
    "Lower clips.keyframes or clips.max_side, or give the server a longer context: max_model_len for vLLM, "
    "-c for llama.cpp, OLLAMA_CONTEXT_LENGTH=8192 or more for Ollama."
)
_SHOWN_CHARS = 400


class FailureKind(Enum):
    """What follows from a failed call."""

    TRANSIENT = auto()
    """Worth another try."""
    LIMITED = auto()
    """Too many calls: wait, and slow down."""
    REFUSED = auto()
    """A filter or the model turned the clip down."""
    REJECTED = auto()
    """The same request would fail again."""
    FATAL = auto()
    """So would every other request."""


@dataclass(frozen=True)
class Failure:
    """A failed call: its kind, its cause and the way out."""

    kind: FailureKind
    what: str
    """In our own words, such as "HTTP 400"."""
    said: str = ""
    """In the server's, which may name an account or a folder."""
    advice: str = ""
    status: int | None = None
    wait: float | None = None
    complaint: "Complaint | None" = None

    @property
    def may_pass(self) -> bool:
        """Whether another try could succeed."""
        return self.kind is not FailureKind.REJECTED and (self.wait or 0) <= MAX_RETRY_AFTER

    @property
    def public(self) -> str:
        """The failure's kind and status, for files that are handed on."""
        return self._described(f"{self.what} ({self.kind.name.lower()})" if self.status else self.what)

    def __str__(self) -> str:
        said = " ".join(self.said.split())[:_SHOWN_CHARS]
        return self._described(f"{self.what}: {said}" if said else self.what)

    def _described(self, text: str) -> str:
        if self.kind is FailureKind.REFUSED:
            text = f"{REFUSED}: {text}"
        return f"{text.rstrip('.')}. {self.advice}" if self.advice else text

    def as_reply(self) -> Reply:
        return Reply(error=str(self), public_error=self.public)


class _Cause(Enum):
    """The known causes of a failure, each with its kind and its advice."""

    NO_CREDIT = FailureKind.FATAL, "Add credit or quota, then run the same command."
    BAD_KEY = FailureKind.FATAL, "Check the key in `api_key_env`."
    NO_MODEL = FailureKind.FATAL, "Check `url` and `name`."
    TOO_LONG = FailureKind.REJECTED, LENGTH_ADVICE
    TOO_LARGE = FailureKind.REJECTED, "Lower clips.keyframes, clips.max_side or `max_tokens`."
    FILTERED = FailureKind.REFUSED, ""
    RATE_LIMIT = FailureKind.LIMITED, ""
    SERVER_FAULT = FailureKind.TRANSIENT, ""
    BAD_REQUEST = FailureKind.REJECTED, ""


_BY_CODE = {
    "insufficient_quota": _Cause.NO_CREDIT,
    "billing_hard_limit_reached": _Cause.NO_CREDIT,
    "billing_not_active": _Cause.NO_CREDIT,
    "budget_exceeded": _Cause.NO_CREDIT,
    "invalid_api_key": _Cause.BAD_KEY,
    "authentication_error": _Cause.BAD_KEY,
    "unauthenticated": _Cause.BAD_KEY,
    "model_not_found": _Cause.NO_MODEL,
    "deploymentnotfound": _Cause.NO_MODEL,
    "context_length_exceeded": _Cause.TOO_LONG,
    "exceed_context_size_error": _Cause.TOO_LONG,
    "content_filter": _Cause.FILTERED,
    "content_policy_violation": _Cause.FILTERED,
    "data_inspection_failed": _Cause.FILTERED,
    "moderation_blocked": _Cause.FILTERED,
    "rate_limit_exceeded": _Cause.RATE_LIMIT,
    "rate_limit_error": _Cause.RATE_LIMIT,
}
_BY_STATUS = {
    401: _Cause.BAD_KEY,
    402: _Cause.NO_CREDIT,
    404: _Cause.NO_MODEL,
    405: _Cause.NO_MODEL,
    413: _Cause.TOO_LARGE,
}
# For the statuses that servers give to several causes. The first that matches stands.
_BY_WORDS = {
    _Cause.NO_CREDIT: r"\bcredits?\b|billing|payment|insufficient.(funds|balance|quota)|account balance"
    r"|balance is|(spend\w*|usage|monthly) limit|(exceeded|exhausted|out of) (\w+ ){0,3}(quota|budget)"
    r"|(quota|budget).(\w+ ){0,2}(exceeded|exhausted)",
    _Cause.RATE_LIMIT: r"rate.?limit|too many requests",
    _Cause.FILTERED: r"content.?(filter|policy|management)|moderation|flagged|safety (system|filter|reason)"
    r"|data.?inspection",
    _Cause.BAD_KEY: r"(invalid|incorrect|expired).{0,3}api.?key|api.?key.{0,12}(invalid|not valid|expired)",
    _Cause.TOO_LONG: r"context.(length|size|window)|model.len|(prompt|input) is too (long|large)",
}
# Google words a limit per minute just as OpenAI words an empty account, but says when to come back.
_COME_BACK = r"(retry|again) (in|after) |retrydelay|per.?(min|sec)|\b[rt]pm\b"
# Some servers quote the whole request back, whatever was wrong with it: its fields, and its frames.
_ECHO = re.compile(r"""["']\w+\\?["']: ?(true|\d)|[a-z0-9+/]{60,}""")
_FILTER_FINISH = re.compile(r"filter|safety|recitation|prohibit|block|spii|refus|sensitive|moderat|guardrail")
_BROKEN_FINISH = re.compile(r"error|abort|cancel|time.?out|fail|insufficient|malformed|interrupt")

OUT_OF_TOKENS = Failure(
    FailureKind.REJECTED, "the model ran out of tokens while it was reasoning", advice="Raise `max_tokens`."
)


@dataclass(frozen=True)
class Complaint:
    """An error as a server reports it, by its status or inside a response of status 200."""

    text: str
    status: int
    sent: str = field(repr=False)
    """The text of the request. What the server quotes of it says nothing about the cause."""
    wait: float | None = None

    def says(self, pattern: str) -> bool:
        """Tell whether the server's own words match, and not just ours."""
        found = re.finditer(pattern, _ECHO.sub(" ", self.text.lower()))
        return any(len(match[0]) == 1 or match[0] not in self.sent.lower() for match in found)

    def names(self, parameter: str, pattern: str) -> bool:
        """Tell whether it blames this field of the request, as `error.param` or in words."""
        return self._fields().get("param") == parameter or self.says(pattern)

    def _fields(self) -> dict[str, Any]:
        try:
            body = json.loads(self.text)
            body = body[0] if isinstance(body, list) else body  # As Google wraps its errors.
            return dict(body.get("error", body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}

    def failure(self) -> Failure:
        """Return the failure that this complaint stands for."""
        kind, advice = self._cause().value
        what = "an error inside the response" if self.status == 200 else f"HTTP {self.status}"
        return Failure(kind, what, self.text, advice, self.status, self.wait, self)

    def _cause(self) -> _Cause:
        codes = [str(self._fields().get(key)).lower() for key in ("code", "type", "status", "status_code")]
        status = self.status
        if status == 200:  # The true status may stand inside.
            status = next((int(code) for code in codes if code in ("401", "402", "429")), status)
        by_code = next((_BY_CODE[code] for code in codes if code in _BY_CODE), None)
        cause = by_code or _BY_STATUS.get(status) or self._cause_by_words(status)
        # A request above the whole limit per minute is answered as any other, but no wait lets it through.
        return _Cause.TOO_LARGE if cause is _Cause.RATE_LIMIT and self.says("request.too.large") else cause

    def _cause_by_words(self, status: int) -> _Cause:
        named = [cause for cause, pattern in _BY_WORDS.items() if self.says(pattern)]
        is_temporary = (self.wait is not None or self.says(_COME_BACK)) and not self.says(
            "insufficient_quota"
        )
        if _Cause.NO_CREDIT in named and (is_temporary or status not in (200, 400, 403, 429)):
            named.remove(_Cause.NO_CREDIT)
        if status == 429:
            return _Cause.NO_CREDIT if _Cause.NO_CREDIT in named else _Cause.RATE_LIMIT
        if named:
            return named[0]
        if status == 403:
            return _Cause.BAD_KEY
        return _Cause.SERVER_FAULT if status in (200, 408, 409) or status >= 500 else _Cause.BAD_REQUEST


def unfinished(text: str, finish_reason: str | None) -> Failure | None:
    """Return the failure that a reply really is, going by how it ended."""
    reason = (finish_reason or "").lower()
    if _FILTER_FINISH.search(reason):
        return Failure(FailureKind.REFUSED, f"the server withheld the reply ({finish_reason})")
    if _BROKEN_FINISH.search(reason):
        return Failure(FailureKind.TRANSIENT, f"the server broke off the reply ({finish_reason})")
    return OUT_OF_TOKENS if is_cut_off(reason) and (not text.strip() or ends_in_thought(text)) else None


def retry_after(header: str | None) -> float | None:
    """Return the seconds to wait. The header holds either a number or a date."""
    try:
        if header and re.fullmatch(r"[\d.]+", header):
            return float(header)
        return max(0.0, parsedate_to_datetime(header or "").timestamp() - time.time())
    except ValueError:
        return None
