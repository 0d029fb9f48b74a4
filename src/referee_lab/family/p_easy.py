"""`p_easy`: the referee's own chance of being right on every repeat, from its first token's logprobs."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from referee_lab.questions.reading import read_reply, token_word
from referee_lab.questions.runs import Exchange

_DIGITS = 6


def derive_p_easy(
    exchanges: Iterable[Exchange], answers: Sequence[str], truth: Mapping[str, str]
) -> dict[str, float | None]:
    """Return each clip's chance. It is None without logprobs, or where a first token settles no answer."""
    chances: dict[str, float | None] = {}
    for clip, calls in itertools.groupby(exchanges, lambda call: call.id):
        right = [_chance_of(truth[clip], call, answers) for call in calls]
        known = [chance for chance in right if chance is not None]
        is_settled = len(known) == len(right)
        chances[clip] = round((sum(known) / len(known)) ** len(known), _DIGITS) if is_settled else None
    return chances


def _chance_of(truth: str, call: Exchange, answers: Sequence[str]) -> float | None:
    """Temper the listed first tokens as sampling did, and add up those that read as the true answer."""
    if not call.reply.tokens:
        return None
    first, logprobs = call.reply.tokens[0]
    settling = [a for a in answers if " " not in a and not any(b != a and b.startswith(a) for b in answers)]
    said = token_word(first)
    if not logprobs or truth not in settling or said not in settling:
        return None
    if said != read_reply(call.reply, answers).answer:
        return None
    if not call.temperature:
        return float(said == truth)
    likeliest = max(logprobs.values())
    weights = {token: math.exp((value - likeliest) / call.temperature) for token, value in logprobs.items()}
    return sum(weight for token, weight in weights.items() if token_word(token) == truth) / sum(
        weights.values()
    )
