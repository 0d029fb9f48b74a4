"""Scoring raw replies. It is kept apart from asking, so that a better parser costs no call."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from referee_lab.files import Row, read_jsonl
from referee_lab.models.calls import Token
from referee_lab.questions.answers import locate_answer


@dataclass(frozen=True, slots=True)
class Run:
    """The part of a row of runs/ that later stages use."""

    id: str
    repeat: int
    reply: str | None
    answer: str | None
    correct: bool | None
    error: str | None
    probabilities: dict[str, float] | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    @classmethod
    def of(cls, row: Row) -> "Run":
        return cls(*(row.get(name) for name in cls.__slots__))  # type: ignore[arg-type]


def read_runs(path: Traversable) -> list[Run]:
    return [Run.of(row) for row in read_jsonl(path)]


def by_clip(runs: Iterable[Run]) -> dict[str, list[Run]]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.id].append(run)
    return dict(grouped)


def answer_probabilities(
    reply: str, tokens: Sequence[Token], answer: str, place: int, answers: Sequence[str]
) -> dict[str, float] | None:
    """Each answer's probability where the reply names its own, summed over case and space variants."""
    if not "".join(text for text, _ in tokens).lstrip().startswith(reply.lstrip()[:20]):
        return None  # The tokens include reasoning that the reply leaves out.
    place -= len(reply) - len(reply.lstrip())
    written = ""
    for text, options in tokens:
        written = (written + text).lstrip()
        if len(written) <= place:
            continue
        mass = dict.fromkeys(answers, 0.0)
        for option, logprob in options.items():
            word = option.strip(" \n\t*\"'.,!").lower()
            begun = [a for a in answers if a.startswith(word) and (len(word) > 2 or option == text)]
            if word in answers or (word and len(begun) == 1):
                mass[word if word in answers else begun[0]] += math.exp(min(0.0, logprob))
        if not mass[answer]:
            return None
        # With a single answer among the likeliest tokens, normalising would claim certainty.
        total = sum(mass.values()) if sum(map(bool, mass.values())) > 1 else max(1.0, mass[answer])
        return {name: round(value / total, 9) for name, value in mass.items() if value}
    return None


def score(raw: Row, answers: Sequence[str], truth: str | None) -> Row:
    """A row of runs/. A reply that names no answer is wrong; a failed call is neither right nor wrong."""
    reply, failed = raw["reply"], raw["error"] is not None
    located = None if failed else locate_answer(reply, answers)
    answer = located[0] if located else None
    probabilities = (
        answer_probabilities(reply, raw.get("tokens") or [], *located, answers) if located else None
    )
    scored = {
        "id": raw["id"],
        "repeat": raw["repeat"],
        "reply": reply,
        "answer": answer,
        "correct": None if failed or truth is None else answer == truth,
        "error": raw["error"],
        "probability": probabilities[answer] if probabilities and answer else None,
        "probabilities": probabilities,
    }
    return scored | {name: value for name, value in raw.items() if name not in scored}
