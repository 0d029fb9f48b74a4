"""The parser of results format 1, frozen: those results are verified by it. Never edit this file."""

import re
from collections.abc import Sequence
from functools import lru_cache

_THINKING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL | re.IGNORECASE)
_DECORATION = re.compile(r"[*_`\"'“”‘’#\[\](){}]")  # noqa: RUF001
_MARKER = re.compile(
    r"(?:\b(?:answer|verdict|prediction|conclusion)\s{0,9}(?:is\b\s{0,9}:?|would be|[:=>-])|\\boxed)"
    r"\s{0,9}(?:\\text\s{0,9})?$",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"(?:\b(?:not|never|neither|nor|cannot|whether|if)|n t)"
    r"(?: +(?:a|an|be|so|too|very|that|really|quite|say)){0,3} +$",
    re.IGNORECASE,
)
# "hard to tell" and "no idea" are turns of phrase, not answers.
_IDIOM = re.compile(r" +to\b|-\w", re.IGNORECASE)
_NO_IDIOM = re.compile(
    r" +(?:idea|clue|doubt|way|one|answer|comment|problem|matter|information|opinion|images?|frames?)\b",
    re.IGNORECASE,
)
_WORD_FOLLOWS = re.compile(r" +(?!(?:or|and|because|since|but|as|yes)\b)\w", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"[\s,]{0,9}(?:or|and|/|\|)?[\s,]{0,9}", re.IGNORECASE)
_CONTEXT = 60


@lru_cache
def _mentions(answers: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(enumerate(answers), key=lambda pair: -len(pair[1]))
    words = (f"(?P<a{place}>{re.escape(_DECORATION.sub(' ', answer))})" for place, answer in longest_first)
    return re.compile(rf"(?<![\w-])(?:{'|'.join(words)})(?!\w)", re.IGNORECASE)


def locate_answer(reply: str, answers: Sequence[str]) -> tuple[str, int] | None:
    """The answer and where it stands. None if the reply names several without settling on one, or none."""
    # Blanked, not removed, so that places in the text stay what they were.
    text = _DECORATION.sub(" ", _THINKING.sub(lambda thought: " " * len(thought[0]), reply))
    opening = len(text) - len(text.lstrip())
    found = list(_mentions(tuple(answers)).finditer(text))
    named: list[tuple[str, int]] = []
    declared = None
    for match, following in zip(found, [*found[1:], None], strict=False):
        answer, (start, end) = answers[int(str(match.lastgroup)[1:])], match.span()
        before = text[max(0, start - _CONTEXT) : start]
        if _NEGATION.search(before) or (_IDIOM.match(text, end) and answer != "yes"):
            continue
        marked = _MARKER.search(before)
        if answer == "no" and _NO_IDIOM.match(text, end):
            continue
        if answer == "no" and start > opening and not marked and _WORD_FOLLOWS.match(text, end):
            continue  # "There is no occlusion."
        named.append((answer, start))
        if marked:
            differs = following and following.lastgroup != match.lastgroup
            hedged = differs and following and _ALTERNATIVE.fullmatch(text, end, following.start())
            declared = None if hedged else (answer, start)
    if declared:
        return declared
    return named[0] if len({answer for answer, _ in named}) == 1 else None


def parse_answer(reply: str, answers: Sequence[str]) -> str | None:
    """Return the answer that a reply gives, by the rules of format 1."""
    located = locate_answer(reply, answers)
    return located[0] if located else None
