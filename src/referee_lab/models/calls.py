"""What goes to a model and what comes back, whichever backend serves it."""

import math
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from referee_lab.errors import UserError
from referee_lab.models.public import public_message, public_model_name

MAX_REPLY_CHARS = 200_000
# A token as it was written, and the log probabilities of the likeliest ones in its place.
Token = tuple[str, dict[str, float]]
# A model's settings as JSON. Which keys it has depends on the backend.
Identity = dict[str, Any]
REFUSED = "refused"
TOP_LOGPROBS = 10
_ENDS_WITH_LOGPROBS = 8
_ALWAYS_STORED = (
    "reply", "error", "prompt_tokens", "completion_tokens", "latency", "finish_reason", "served_by", "tokens",
)  # fmt: skip


class ModelUnavailableError(UserError):
    """The model cannot answer anything here, as opposed to one call having failed."""

    def __init__(self, message: str, public: str | None = None) -> None:
        """Keep a `public` wording for shared files. Give one wherever the message quotes another program."""
        super().__init__(message)
        self.public = public_message(public or message)


class TurnedAwayError(ModelUnavailableError):
    """The model's server is up, and will not serve us: a bad key, no credit, an unknown model."""


class Prompt(NamedTuple):
    """The texts before and after the frames. The first is the same for every clip, so it is cached."""

    before: str
    after: str


class Sample(NamedTuple):
    """One repeat of a request, and the seed that it is drawn with."""

    temperature: float
    repeat: int
    seed: int


@dataclass(frozen=True, slots=True)
class Reply:
    """What one call gave: the model's raw text and tokens, or an error."""

    reply: str | None = None
    error: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    latency: float | None = None
    finish_reason: str | None = None
    served_by: str | None = None
    tokens: list[Token] | None = None
    public_error: str | None = None
    """The kind and status of `error`, without the server's words, for files that are handed on."""
    frames_checked: bool = False
    """Whether a server that may drop frames was shown to have read them all."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Reply":
        """Read a reply from the fields that `stored` gave."""
        return cls(
            **{name: stored[name] for name in _ALWAYS_STORED},
            public_error=stored["error"],
            frames_checked=stored.get("frames_checked", False),
        )

    def stored(self) -> dict[str, Any]:
        """Return the fields as the cache and the results hold them, with nothing that names a machine."""
        fields = {name: getattr(self, name) for name in _ALWAYS_STORED}
        if self.error is not None:
            fields["error"] = self.public_error or "the call failed"
        if self.served_by:
            fields["served_by"] = self.public_served_by
        return fields | {"frames_checked": True} if self.frames_checked else fields

    @property
    def public_served_by(self) -> str:
        """`served_by` with base names, which a reply from an older cache may lack."""
        return public_model_name(self.served_by or "")

    @property
    def refused(self) -> bool:
        """Whether a filter or the model itself turned the clip down at every try."""
        return self.error is not None and self.error.startswith(REFUSED)


def is_cut_off(finish_reason: str | None) -> bool:
    """Tell whether a reply ended because it ran out of tokens."""
    return (finish_reason or "").lower() in ("length", "max_tokens", "max_output_tokens", "model_length")


def token_options(logprobs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Map each spelling to its log probability. Different tokens can be spelt alike, and then add up."""
    options: dict[str, float] = {}
    for text, logprob in logprobs:
        total = logprob
        if text in options:
            low, high = sorted((options[text], logprob))
            total = high + math.log1p(math.exp(low - high))
        options[text] = round(total, 6)
    return options


def trim_tokens(tokens: list[Token]) -> list[Token]:
    """Keep the alternatives of the first and last tokens only, since an answer stands at one end."""
    middle = range(_ENDS_WITH_LOGPROBS, len(tokens) - _ENDS_WITH_LOGPROBS)
    return [(text, {} if place in middle else top) for place, (text, top) in enumerate(tokens)]


class Connection(Protocol):
    """A model that is open for calls."""

    def ask(
        self, prompt: Prompt, frames: Sequence[bytes], samples: Sequence[Sample]
    ) -> AsyncIterator[tuple[Sample, Reply]]:
        """Yield one reply for each sample, as it arrives. At most one request is in flight."""
