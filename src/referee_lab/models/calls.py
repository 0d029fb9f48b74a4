"""What goes to a model and what comes back, whichever backend serves it."""

import math
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from referee_lab.errors import UserError

MAX_REPLY_CHARS = 200_000
# A token as it was written, and the log probabilities of the likeliest ones in its place.
Token = tuple[str, dict[str, float]]
# A model's settings as JSON. Which keys it has depends on the backend.
Identity = dict[str, Any]
REFUSED = "refused"
TOP_LOGPROBS = 10
_ENDS_WITH_LOGPROBS = 8


class ModelUnavailableError(UserError):
    """The model cannot answer anything here, as opposed to one call having failed."""


class TurnedAwayError(ModelUnavailableError):
    """Its server is up, and will not serve us: a bad key, no credit, an unknown model."""


class Prompt(NamedTuple):
    """`before` leads the frames and is the same for every clip, so a server's prefix cache holds it."""

    before: str
    after: str


class Sample(NamedTuple):
    temperature: float
    repeat: int
    seed: int


@dataclass(frozen=True, slots=True)
class Reply:
    reply: str | None = None
    error: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    latency: float | None = None
    finish_reason: str | None = None
    served_by: str | None = None
    tokens: list[Token] | None = None

    @property
    def refused(self) -> bool:
        """A filter or the model itself turned the clip down at every try, so asking again is no use."""
        return self.error is not None and self.error.startswith(REFUSED)


def is_cut_off(finish_reason: str | None) -> bool:
    return (finish_reason or "").lower() in ("length", "max_tokens", "max_output_tokens", "model_length")


def token_options(logprobs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Different tokens can be spelt alike, and their probabilities then add up."""
    options: dict[str, float] = {}
    for text, logprob in logprobs:
        total = logprob
        if text in options:
            low, high = sorted((options[text], logprob))
            total = high + math.log1p(math.exp(low - high))
        options[text] = round(total, 6)
    return options


def trim_tokens(tokens: list[Token]) -> list[Token]:
    """An answer stands at the start or the end, and alternatives for the rest would swamp the results."""
    middle = range(_ENDS_WITH_LOGPROBS, len(tokens) - _ENDS_WITH_LOGPROBS)
    return [(text, {} if place in middle else top) for place, (text, top) in enumerate(tokens)]


class Connection(Protocol):
    def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        """One reply for each sample, as it arrives. At most one request is in flight."""
