"""The files of runs/ and asked/: each raw reply with how it was read, and which model gave them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from referee_lab.errors import UserError
from referee_lab.models.calls import Identity, Prompt, Reply
from referee_lab.questions.queries import Query
from referee_lab.questions.reading import read_reply
from referee_lab.storage.files import read_json, read_jsonl
from referee_lab.storage.paths import Results


class Asked(TypedDict):
    """A file of asked/: which model was asked what."""

    task: str
    model: str
    identity: Identity
    stated_revision: str | None
    served_by: list[str]
    prompt: Prompt
    answers: Sequence[str]
    temperature: float
    not_run: str | None
    doubts: NotRequired[list[str]]


@dataclass(frozen=True, slots=True)
class Exchange:
    """One call, as it was made and answered."""

    id: str
    repeat: int
    temperature: float
    request: str
    reply: Reply


@dataclass(frozen=True, slots=True)
class Run:
    """A scored reply, without its tokens, which would fill the memory in a large study."""

    id: str
    repeat: int
    reply: str | None
    answer: str | None
    correct: bool | None
    error: str | None
    probabilities: dict[str, float] | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    finish_reason: str | None = None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Run":
        return cls(*(stored.get(name) for name in cls.__slots__))  # type: ignore[arg-type]


def scored_line(exchange: Exchange, answers: Sequence[str], truth: str | None) -> str:
    """Score a call as a line of runs/. No answer is wrong, and a failed call is neither right nor wrong."""
    reply, stored = exchange.reply, exchange.reply.stored()
    answer, probabilities = (reading := read_reply(reply, answers)).answer, reading.probabilities
    scored = {
        "id": exchange.id,
        "repeat": exchange.repeat,
        "reply": reply.reply,
        "answer": answer,
        "correct": None if reply.error is not None or truth is None else answer == truth,
        "error": stored["error"],
        "probability": probabilities[answer] if probabilities and answer else None,
        "probabilities": probabilities,
        "temperature": exchange.temperature,
        "request": exchange.request,
    }
    return json.dumps(scored | stored) + "\n"


def read_runs(path: Traversable) -> Iterator[Run]:
    """Read a file of runs/ as scored replies."""
    return map(Run.of, read_jsonl(path))


def read_exchanges(path: Traversable) -> Iterator[Exchange]:
    """Read a file of runs/ as whole calls, with their tokens."""
    for stored in read_jsonl(path):
        reply = Reply.from_stored(stored)
        yield Exchange(stored["id"], stored["repeat"], stored["temperature"], stored["request"], reply)


def runs_by_model(results: Results[Path], queries: Sequence[Query]) -> dict[str, list[Run]]:
    """Read the replies to these queries, by their model's name."""
    return {query.model: list(read_runs(results.runs(query.task, query.model))) for query in queries}


def not_run(results: Results[Path], queries: Sequence[Query]) -> dict[str, str]:
    """Map each model that could not be run to the reason."""
    reasons = {query.model: read_json(results.asked(query.task, query.model))["not_run"] for query in queries}
    return {name: reason for name, reason in reasons.items() if reason}


def by_clip(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Group runs by their clip's id."""
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.id].append(run)
    return dict(grouped)


def lost_clips(runs: Iterable[Run]) -> dict[str, str]:
    """Return the error of each clip that had a failed call."""
    return {run.id: run.error for run in runs if run.error is not None}


def check_losses(lost: Mapping[str, str], clips: int, max_lost: float) -> None:
    """Refuse to go on if more than `max_lost` of the clips had a failed call, or all did."""
    if lost and (len(lost) > max_lost * clips or len(lost) == clips):
        cause = Counter(lost.values()).most_common(1)[0][0]
        raise UserError(
            f"calls failed for {len(lost)} of {clips} clips, and referee.max_lost allows {max_lost:.0%}. "
            f"The commonest cause: {cause.rstrip('.')}. Put that right and run the same command again: "
            "only the failed calls are repeated."
        )
