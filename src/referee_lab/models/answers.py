"""Reading the answer out of a reply. The pipeline and the packaged evals run this same file."""

import itertools
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_THINK = r"(?:\w{1,12}:)?(?:think(?:ing)?|thoughts?)"
_REASON = rf"(?:{_THINK}|reason(?:ing)?|analysis|reflection|scratchpad|(?:inner_)?monologue)"
_THOUGHT_TAG = _pattern(
    rf"(?P<end>[<◁]\|?(?:/|end_(?:of_)?){_REASON}\|?[>▷]|\[/{_REASON}\]|<channel\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal)",
    rf"[<◁]\|?(?:(?:begin|start)_(?:of_)?)?{_REASON}\|?[>▷]|\[{_THINK}\]|<\|channel\|?>{_REASON}",
)
_DECORATION = re.compile(r"[*_`\"'“”‘’#\[\](){}]")  # noqa: RUF001
# The patterns below see the reply with its thoughts and decoration blanked: "can't" is "can t".
_NEW_TURN = _pattern(
    r"(?<=[\n.!?]) {0,9}(?:(?:next |new |follow-up )?(?:question|q) ?\d{0,3}"
    r"|user|human|instruction) {0,4}:",
    r"<\|(?:im start|im end|user|eot id|endoftext)\|>|<(?:start|end) of (?:turn|utterance)>|</s>",
)
_ASKS = r" {0,9}(?:is|are|was|were|do|does|did|can|could|has|have|will|what|which|where|who|how)\b"
_OWN_QUESTION = _pattern(rf"(?<=[\n.!]){_ASKS}[^.!?\n]{{0,200}}\?(?P<answered>\s{{0,9}}a(?:nswer)? *:)?")
_MARKER = _pattern(
    r"(?:\b(?:answer|verdict|prediction|conclusion)\s{0,9}(?:(?P<prose>is\b\s{0,9}:?|would be)|[:=>-])"
    r"|\\boxed)\s{0,9}(?:\\text\s{0,9})?$"
)
_NEGATION = _pattern(
    r"(?:\b(?:not|never|neither|nor|cannot)|n t)(?: +(?:a|an|be|so|too|very|that|really|quite|say)){0,3} +$"
)
_SENTENCE_END = _pattern(r"(?s:.*)[.!?\n]")
_CLAUSE_END = _pattern(r"(?s:.*)(?:[;:—]|,(?! +n?or\b)|\b(?:so|but|therefore|thus|hence)\b)")
# What follows these within a clause is not asserted.
_UNASSERTED = _pattern(
    r"\b(?:(?<!to )(?<!of )whether|if|unless|unsure|unclear|uncertain|not (?:sure|certain|clear))\b",
    r"(?:\b(?:not|cannot|unable|impossible|no way|insufficient|too \w+ to|hard to|difficult to)"
    r"|n t|\brefuse|\bdecline)\b.{0,40}(?<!the )(?<!my )(?<!final )"
    r"\b(?:say|tell|determine|answer|know|decide|confirm|give|provide|conclude|respond|commit)\b",
)
_SUPPOSITION = _pattern(r"\s*if\b(?! i )")
# "hard to tell" and "no idea" are turns of phrase, not answers.
_IDIOM = _pattern(r" +(?:for (?:me|us) )?to\b", r"-\w")
_NO_IDIOM = _pattern(
    r" +(?:(?:clear|definit\w+|reliable|firm|usable) +)?(?:idea|clue|doubt|way|one|answer|comment|problem"
    r"|matter|information|opinion|images?|frames?|video|conclusion|determination)\b"
)
_WORD_FOLLOWS = _pattern(r" +(?!(?:or|and|because|since|but|as|yes)\b)\w")
_OR = _pattern(r"(?:[ ,-]{0,9}(?:n?or|/|\||versus|vs\.?)| {1,9}and)[ -]{0,9}(?:an? {1,9})?")
_COMMA = _pattern(r"[\s,]{0,9}")
_STANDS_ALONE = _pattern(r" {0,9}(?:[.,!;:\n<—-]|$)")
_DELIBERATION = _pattern(
    r"\b(?:would|might|could|may|maybe|perhaps|if|but|(?:al)?though|however|wait|hmm+"
    r"|let (?:me|s)|first|need to)\b"
)
_CONTEXT = 120
_SHORT_REPLY = 200


class _Mention(NamedTuple):
    answer: str
    start: int
    end: int


@lru_cache
def _any_of(answers: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(enumerate(answers), key=lambda pair: -len(pair[1]))
    words = (f"(?P<a{place}>{re.escape(_DECORATION.sub(' ', answer))})" for place, answer in longest_first)
    return _pattern(rf"(?<![\w-])(?:{'|'.join(words)})(?!\w)")


def _without_thoughts(reply: str) -> str:
    """Blank the reasoning between tags, so that places in the text stay what they were."""
    kept: list[str] = []
    done, thinking = 0, False
    for tag in _THOUGHT_TAG.finditer(reply):
        if tag["end"] and not thinking:  # The chat template opened it, before the reply began.
            kept, done, thinking = [], 0, True
        if thinking == bool(tag["end"]):
            edge = tag.end() if thinking else tag.start()
            kept.append(" " * (edge - done) if thinking else reply[done:edge])
            done, thinking = edge, not thinking
    return "".join(kept) + ("" if thinking else reply[done:])


def ends_in_thought(reply: str) -> bool:
    """Tell whether the reply opens a tag of reasoning, such as <think>, and never closes it."""
    tags = list(_THOUGHT_TAG.finditer(reply))
    return bool(tags) and not tags[-1]["end"]


def _own_turn(text: str) -> str:
    """Cut the text where a model that missed its stop begins a new turn, such as "Question:"."""
    # A reply may open with the question that it was asked, or hold it as a field of its JSON.
    for turn in _NEW_TURN.finditer(text, len(text) - len(text.lstrip()) + 1):
        if not text[max(0, turn.start() - 9) : turn.start()].rstrip().endswith((":", ",")):
            return text[: turn.start()]
    return text


def _before_own_question(text: str, named: list[_Mention]) -> list[_Mention]:
    """Drop the mentions after a question of the model's own, unless the reply is a run of such questions."""
    if named and (question := _OWN_QUESTION.search(text, named[0].end)):
        _, start, end = named[0]
        if _opens(text, start, end) or (question["answered"] and "?" not in text[:start]):
            return [mention for mention in named if mention.start < question.start()]
    return named


def _opens(text: str, start: int, end: int) -> bool:
    """Tell whether the reply leads with this answer, bare or as in "The answer is no."."""
    lead = text[:start].lstrip()
    if not lead:
        return bool(_STANDS_ALONE.match(text, end))
    marker = _MARKER.search(lead[-_CONTEXT:])
    return marker is not None and len(lead[: marker.start()].split()) <= 2 and not _DELIBERATION.search(lead)


def _after(boundary: re.Pattern[str], text: str) -> str:
    last = boundary.match(text)
    return text[last.end() :] if last else text


def _before(text: str, mention: _Mention) -> str:
    return text[max(0, mention.start - _CONTEXT) : mention.start]


def _mentions(text: str, answers: Sequence[str]) -> Iterator[_Mention]:
    """Find where an answer's word stands for that answer, and not in a turn of phrase."""
    opening = len(text) - len(text.lstrip())
    for match in _any_of(tuple(answers)).finditer(text):
        mention = answer, start, end = _Mention(answers[int(str(match.lastgroup)[1:])], *match.span())
        if _IDIOM.match(text, end) and (answer != "yes" or text.startswith(("-or-", "-no"), end)):
            continue
        if answer == "no" and _NO_IDIOM.match(text, end):
            continue
        describes = answer == "no" and start > opening and _WORD_FOLLOWS.match(text, end)
        if describes and not _MARKER.search(_before(text, mention)):
            continue  # "There is no occlusion."
        yield mention


def _is_asserted(text: str, mention: _Mention) -> bool:
    """Tell whether a mention is neither negated, doubted, supposed nor asked."""
    before = _before(text, mention)
    sentence = _after(_SENTENCE_END, before)
    return not (
        _NEGATION.search(before)
        or _UNASSERTED.search(_after(_CLAUSE_END, sentence))
        or _SUPPOSITION.match(sentence)
        or text.startswith("?", mention.end)
    )


def _listed(text: str, answers: Sequence[str]) -> set[int]:
    """Find the places of answers that are only listed as choices, as in "yes or no" and "a, b or c"."""
    found = list(_any_of(tuple(answers)).finditer(text))
    listed: set[int] = set()
    for left, right in reversed(list(itertools.pairwise(found))):
        between = text[left.end() : right.start()]
        joined = _OR.fullmatch(between) or (right.start() in listed and _COMMA.fullmatch(between))
        if joined and left.lastgroup != right.lastgroup:
            listed |= {left.start(), right.start()}
    return listed


def _is_settled(text: str, mention: _Mention) -> bool:
    """Tell whether a reply that was cut off had stated this answer, and was not still thinking aloud."""
    before = _before(text, mention)
    marker = _MARKER.search(before)
    if _opens(text, mention.start, mention.end) or (marker and not marker["prose"]):
        return True
    if marker:
        return not _DELIBERATION.search(text, mention.start - len(_after(_SENTENCE_END, before)))
    return len(text[: mention.start].strip()) < _SHORT_REPLY and not _DELIBERATION.search(text)


def locate_answer(reply: str, answers: Sequence[str], cut_off: bool = False) -> tuple[str, int] | None:
    """Return the answer and its place, or None if the reply names none, or several without settling."""
    if (bare := reply.strip().removesuffix(".").lower()) in answers:  # Most replies.
        return bare, len(reply) - len(reply.lstrip())
    text = _own_turn(_DECORATION.sub(" ", _without_thoughts(reply)))
    listed = _listed(text, answers)
    named = [
        mention
        for mention in _mentions(text, answers)
        if mention.start not in listed and _is_asserted(text, mention)
    ]
    named = _before_own_question(text, named)
    chosen = named[0] if len({mention.answer for mention in named}) == 1 else None
    for mention, following in itertools.zip_longest(named, named[1:]):
        if _MARKER.search(_before(text, mention)):
            differs = following and following.answer != mention.answer
            chosen = None if differs and _COMMA.fullmatch(text, mention.end, following.start) else mention
    if chosen is None or (cut_off and not _is_settled(text, chosen)):
        return None
    return chosen.answer, chosen.start


def parse_answer(reply: str, answers: Sequence[str], cut_off: bool = False) -> str | None:
    """Return the answer that a reply gives, or None if it gives none."""
    located = locate_answer(reply, answers, cut_off)
    return located[0] if located else None
