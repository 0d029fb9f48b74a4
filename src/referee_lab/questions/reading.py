"""What a stored reply says. It is read afresh each time, so a better parser costs no call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from referee_lab.models.calls import Reply, Token
from referee_lab.questions import answers_v1
from referee_lab.questions.answers import locate_answer, parse_answer


@dataclass(frozen=True)
class Reading:
    answer: str | None
    probabilities: dict[str, float] | None


def read_reply(reply: Reply, answers: Sequence[str]) -> Reading:
    text = reply.reply or ""
    located = None if reply.error else locate_answer(text, answers, reply.finish_reason == "length")
    if located is None:
        return Reading(None, None)
    return Reading(located[0], answer_probabilities(text, reply.tokens or [], *located, answers))


def answer_in(
    text: str, finish_reason: str | None, answers: Sequence[str], results_format: int
) -> str | None:
    """By the rules that results of that format were written under."""
    if results_format == 1:
        return answers_v1.parse_answer(text, answers)
    return parse_answer(text, answers, finish_reason == "length")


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
