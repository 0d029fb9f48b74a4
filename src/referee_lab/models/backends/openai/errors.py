"""Why a call failed, and so what to do about it. Servers agree on little, so their words count too."""

import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from referee_lab.models.calls import REFUSED, Reply, is_cut_off

MAX_RETRY_AFTER = 600
_SHOWN_CHARS = 400


class FailureKind(Enum):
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
    kind: FailureKind
    words: str
    advice: str = ""
    """Given where the cause is likely to fail the other calls too."""
    status: int | None = None
    wait: float | None = None

    @property
    def may_pass(self) -> bool:
        return self.kind is not FailureKind.REJECTED and (self.wait or 0) <= MAX_RETRY_AFTER

    def __str__(self) -> str:
        said = (
            f"{REFUSED}: " * (self.kind is FailureKind.REFUSED) + " ".join(self.words.split())[:_SHOWN_CHARS]
        )
        return f"{said.rstrip('.')}. {self.advice}" if self.advice else said


OUT_OF_TOKENS = Failure(
    FailureKind.TRANSIENT,
    "the model spent all its tokens on reasoning, and wrote no reply",
    "Raise `max_tokens`.",
)
_FILTER_FINISH = re.compile(r"filter|safety|recitation|prohibit|block|spii|refus|sensitive|moderat|guardrail")
_BROKEN_FINISH = re.compile(r"error|abort|cancel|time.?out|fail|insufficient|malformed|interrupt")
_FILTERED = re.compile(
    r"content.?(filter|policy|management)|moderation|flagged|safety (system|filter|reason)|data.?inspection"
)
_BAD_KEY = re.compile(r"(invalid|incorrect|expired).{0,3}api.?key|api.?key.{0,12}(invalid|not valid|expired)")
_NO_CREDIT = re.compile(
    r"\bcredits?\b|billing|payment|insufficient.(funds|balance|quota)|(account|credit) balance|balance is"
    r"|(spend\w*|usage|monthly) limit|(exceeded|exhausted|out of) (\w+ ){0,3}(quota|budget)"
    r"|(quota|budget).(\w+ ){0,2}(exceeded|exhausted)"
)
# Google words a limit per minute just as OpenAI words an empty account, but says when to come back.
_TEMPORARY = re.compile(r"(retry|again) (in|after) |retrydelay|per.?(min|sec)|\b[rt]pm\b")
_RATE_LIMIT = re.compile(r"rate.?limit|too many requests")
_TOO_LONG = re.compile(r"context.(length|size|window)|model.len|(prompt|input) is too (long|large)")
_LENGTH_ADVICE = (
    "Lower clips.keyframes or clips.max_side, or give the server a longer context: max_model_len for vLLM, "
    "-c for llama.cpp, OLLAMA_CONTEXT_LENGTH=8192 or more for Ollama."
)
_OPEN_THOUGHT = re.compile(r"\s*[<\[◁][\w|:]{0,20}(think|thought|reason|channel)", re.IGNORECASE)
# Ollama drops whole frames to fit its context, and reports no error. What is left then nearly fills it.
_NEAR_OLLAMA_DEFAULT = range(3072, 4097)


def reported_failure(words: str, status: int, wait: float | None = None) -> Failure:
    """A failure that the server reports, by its status or inside a response of status 200."""
    said = words.lower()
    temporary = "insufficient_quota" not in said and (wait is not None or _TEMPORARY.search(said))
    kind, advice = FailureKind.REJECTED, ""
    if status == 402 or (_NO_CREDIT.search(said) and not temporary and status in (200, 400, 403, 429)):
        kind, advice = FailureKind.FATAL, "Add credit or quota, then run the same command."
    elif status == 429 or (status != 401 and _RATE_LIMIT.search(said)):
        kind = FailureKind.LIMITED
    elif _FILTERED.search(said):
        kind = FailureKind.REFUSED
    elif status in (401, 403) or _BAD_KEY.search(said):
        kind, advice = FailureKind.FATAL, "Check the key in `api_key_env`."
    elif status in (404, 405):
        kind, advice = FailureKind.FATAL, "Check `url` and `name`."
    elif _TOO_LONG.search(said):
        advice = _LENGTH_ADVICE
    elif status in (200, 408, 409) or status >= 500:
        kind = FailureKind.TRANSIENT
    return Failure(kind, words, advice, status, wait)


def unfinished(text: str, finish_reason: str | None) -> Failure | None:
    """The failure that a reply really is, by how it ended."""
    reason = (finish_reason or "").lower()
    if _FILTER_FINISH.search(reason):
        return Failure(FailureKind.REFUSED, f"the server withheld the reply ({finish_reason})")
    if _BROKEN_FINISH.search(reason):
        return Failure(FailureKind.TRANSIENT, f"the server broke off the reply ({finish_reason})")
    return OUT_OF_TOKENS if is_cut_off(reason) and not text.strip() else None


def doubt_about(reply: Reply) -> str | None:
    """A warning about a reply that is no failure, but points to a setting that is too low."""
    if is_cut_off(reply.finish_reason) and _OPEN_THOUGHT.match(reply.reply or ""):
        return "a reply ran out of tokens while it was reasoning. Raise `max_tokens`."
    if "fp_ollama" in (reply.served_by or "") and (reply.prompt_tokens or 0) in _NEAR_OLLAMA_DEFAULT:
        return (
            "the prompt nearly fills Ollama's default context of 4,096 tokens, so frames may have been "
            "dropped. Unless you have raised it, start Ollama with OLLAMA_CONTEXT_LENGTH=8192, and change "
            "the model's `revision` to ask again."
        )
    return None


def retry_after(header: str | None) -> float | None:
    """Seconds to wait. The header holds either a number or a date."""
    try:
        if header and re.fullmatch(r"[\d.]+", header):
            return float(header)
        return max(0.0, parsedate_to_datetime(header or "").timestamp() - time.time())
    except ValueError:
        return None
