"""What a stored reply says. It is read afresh each time, so a better parser costs no call."""

import itertools
import math
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

from referee_lab.models.answers import locate_answer, parse_answer
from referee_lab.models.calls import Reply, Token, is_cut_off
from referee_lab.questions import answers_v1

# Some servers give a token as the vocabulary spells it: byte-level BPE and SentencePiece mark white space.
_MARKS = {"Ġ": " ", "▁": " ", "Ċ": "\n", "ĉ": "\t", "č": "\r", "<0x0A>": "\n", "<0x20>": " ", "</w>": " "}
_MARK = re.compile("|".join(_MARKS))
_AROUND_A_WORD = string.whitespace + string.punctuation + "“”\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Reading:
    """A reply's answer, and the probability of each answer where the reply tells them."""

    answer: str | None
    probabilities: dict[str, float] | None


def read_reply(reply: Reply, answers: Sequence[str]) -> Reading:
    """Read a reply's answer, and the probability of each answer where its tokens give them."""
    text = reply.reply or ""
    located = None if reply.error else locate_answer(text, answers, is_cut_off(reply.finish_reason))
    if located is None:
        return Reading(None, None)
    return Reading(located[0], _probabilities(text, reply.tokens or [], *located, answers))


def answer_in(
    text: str, finish_reason: str | None, answers: Sequence[str], results_format: int
) -> str | None:
    """Read a reply's answer by the rules that results of that format were written under."""
    if results_format == 1:
        return answers_v1.parse_answer(text, answers)
    return parse_answer(text, answers, is_cut_off(finish_reason))


def _unmarked(text: str) -> str:
    return text if text.isascii() and "<" not in text else _MARK.sub(lambda mark: _MARKS[mark[0]], text)


def token_word(token: str) -> str:
    """Return the word that a token spells, in lower case and without marks or punctuation."""
    return _unmarked(token).strip(_AROUND_A_WORD).lower()


def _token_at(reply: str, place: int, tokens: Sequence[Token]) -> Token | None:
    """Find the token that wrote the character at this place of the reply."""
    pieces = [_unmarked(text) for text, _ in tokens]
    written, reply_text = "".join(pieces), _unmarked(reply).strip()
    place = len(_unmarked(reply[:place]).lstrip())
    # The tokens may begin with reasoning that the reply leaves out, or garble a character further on.
    if (start := written.rfind(reply_text)) < 0:
        start = len(written) - len(written.lstrip())
        if not written.startswith(reply_text[:20], start):
            return None
    ends = itertools.accumulate(map(len, pieces))
    return next((token for token, end in zip(tokens, ends, strict=True) if end > start + place), None)


def _probabilities(
    reply: str, tokens: Sequence[Token], answer: str, place: int, answers: Sequence[str]
) -> dict[str, float] | None:
    """Sum each answer's probability over its spellings, at the token where the reply names its own."""
    text, options = _token_at(reply, place, tokens) or ("", {})
    mass = dict.fromkeys(answers, 0.0)
    for option, logprob in options.items():
        word = token_word(option)
        begun = [name for name in answers if name.startswith(word) and (len(word) > 2 or option == text)]
        if word in answers or (word and len(begun) == 1):
            mass[word if word in answers else begun[0]] += math.exp(min(0.0, logprob))
    if not mass[answer]:
        return None
    # With a single answer among the likeliest tokens, normalising would claim certainty.
    total = sum(mass.values()) if sum(map(bool, mass.values())) > 1 else max(1.0, mass[answer])
    return {name: round(value / total, 9) for name, value in mass.items() if value}
